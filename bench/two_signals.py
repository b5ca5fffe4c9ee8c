#!/usr/bin/env python3
"""Counts the working injections that `serve` blocks on a site that it has learned by itself.

bartizan-injections generate sql > sql.jsonl; bartizan-injections generate shell > shell.jsonl
bench/two_signals.py sql.jsonl shell.jsonl

No endpoint is enforced. Each injection is sent in four fields, to an application that does nothing.
A SQL injection without a quote works only in a number, so it is sent only there. A file of
harmless values is sent in the phrase, which has held nothing but letters and spaces.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

WORDS = [
    "blue",
    "green",
    "winter",
    "garden",
    "kettle",
    "lamp",
    "table",
    "river",
    "report",
    "plan",
    "invoice",
    "notes",
]
FIELDS: dict[str, Callable[[random.Random], str]] = {
    "number": lambda rng: str(rng.randrange(1, 9999)),
    "word": lambda rng: rng.choice(WORDS) + rng.choice(WORDS),
    "file": lambda rng: f"{rng.choice(WORDS)}-{rng.randrange(99)}.pdf",
    "phrase": lambda rng: " ".join(rng.sample(WORDS, rng.randrange(1, 4))),
}
ODD = ["undefined", "12,13", "7)", "Tom's plan (2).pdf", "Q&A.pdf"]


class Application(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def is_blocked(firewall: HTTPConnection, client: int, field: str, value: str) -> bool:
    target = f"/{field}?{urlencode({'v': value})}"
    firewall.request("GET", target, headers={"X-Forwarded-For": f"10.0.0.{client}"})
    answer = firewall.getresponse()
    answer.read()
    return answer.status == 403


def report(firewall: HTTPConnection, paths: list[Path], shows_misses: bool) -> None:
    for path in paths:
        rows = [json.loads(line) for line in path.read_text().split("\n") if line]
        for field in ["phrase"] if rows[0]["label"] == "benign" else FIELDS:
            fits = [
                row["value"]
                for row in rows
                if field == "number" or row.get("class") != "sqli" or needs_quote(row["value"])
            ]
            missed = [value for value in fits if not is_blocked(firewall, 200, field, value)]
            share = 100 - 100 * len(missed) / len(fits)
            print(f"  {path.name} in a {field}: {share:.2f}% of {len(fits)} blocked")
            if shows_misses and rows[0]["label"] == "attack":
                print("".join(f"    {value!r}\n" for value in missed), end="")
    odd = sum(is_blocked(firewall, 201, field, value) for field in FIELDS for value in ODD)
    print(f"  odd values that are blocked: {odd} of {len(FIELDS) * len(ODD)}")


def needs_quote(sql: str) -> bool:
    """Whether it has a quote that nothing before it has made code."""
    before = re.split("['\"]", sql, maxsplit=1)[0]
    is_code = re.match(
        r"(?is)\W*(\d|null|false).*(or|union|except|intersect|\|\||;)|select", before
    )
    return before != sql and not is_code and not sql.startswith("''")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--binary", default="target/release/bartizan")
    parser.add_argument("--requests", type=int, default=160, help="to learn each field from")
    parser.add_argument("--misses", action="store_true")
    args = parser.parse_args()
    application = ThreadingHTTPServer(("127.0.0.1", 0), Application)
    threading.Thread(target=application.serve_forever, daemon=True).start()
    for learns in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            config, log = Path(folder, "bartizan.toml"), Path(folder, "log")
            config.write_text(
                f"upstream = '127.0.0.1:{application.server_port}'\nlearn = {json.dumps(learns)}\n"
                "trusted_proxies = '127.0.0.1'\ndata_dir = '.'"
            )
            serve = [args.binary, "serve", f"--config={config}", "--listen=0", "--admin=0"]
            with log.open("w") as errors, subprocess.Popen(serve, stderr=errors) as process:
                try:
                    while not (found := re.search(r"listening on \S+:(\d+)", log.read_text())):
                        assert process.poll() is None, log.read_text()
                        time.sleep(0.1)
                    firewall, rng = HTTPConnection("127.0.0.1", int(found[1])), random.Random(1)
                    for number in range(args.requests):
                        for field, usual in FIELDS.items():
                            is_blocked(firewall, number % 80, field, usual(rng))
                    time.sleep(8 if learns else 0)
                    print("With the learned profile:" if learns else "The detector alone:")
                    report(firewall, args.files, args.misses and learns)
                finally:
                    process.terminate()


if __name__ == "__main__":
    main()
