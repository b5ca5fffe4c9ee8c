#!/usr/bin/env python3
"""Compares the CPU that `bartizan scan` and ModSecurity spend on one access log's requests.

    cargo build --release && bench/scan.py access.log.gz

The log is in the combined format. ModSecurity is sent each request once, on loopback. `scan`
reads the log once, which shows its start-up, and then repeated, in each format of log.
"""

import argparse
import gzip
import json
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from modsecurity import cpu_per_request, peers

LINE = re.compile(r'(\S+) .*?\[(.*?)\] "([A-Z]+) (/\S*) \S+" (\d+) \S+ "(.*?)" "(.*?)"?$')
HOST = "site.example"


class Logged(NamedTuple):
    line: str
    client: str
    time: str
    method: str
    target: str
    status: str
    referer: str
    agent: str

    def headers(self) -> dict[str, str]:
        logged = {"Referer": self.referer, "User-Agent": self.agent}
        return {name: value for name, value in logged.items() if value != "-"}

    def as_wire(self) -> bytes:
        headers = {"Host": HOST, **self.headers()}
        if self.method in ("POST", "PUT", "PATCH"):
            headers["Content-Length"] = "0"
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.method} {self.target} HTTP/1.1\r\n{lines}\r\n".encode()

    def as_combined(self) -> str:
        return self.line

    def as_nginx_json(self) -> str:
        return compact(
            time_local=self.time,
            remote_addr=self.client,
            request=f"{self.method} {self.target} HTTP/1.1",
            status=self.status,
            request_time="0.001",
            http_referer=self.referer,
            http_user_agent=self.agent,
        )

    def as_caddy_json(self) -> str:
        request = {"remote_ip": self.client, "proto": "HTTP/1.1", "method": self.method}
        headers = {name: [value] for name, value in self.headers().items()}
        return compact(
            level="info",
            ts=1431857103.123,
            logger="http.log.access",
            msg="handled request",
            request={**request, "host": HOST, "uri": self.target, "headers": headers},
            duration=0.001,
            status=int(self.status),
            resp_headers={"Server": ["Caddy"], "Content-Type": ["text/html"]},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--bartizan", default="target/release/bartizan")
    parser.add_argument("--repeat", type=int, default=50, help="copies of the log in a long run")
    parser.add_argument("--port", type=int, default=21080, help="the first of three")
    args = parser.parse_args()
    logged = read_log(args.log)
    with peers(args.port) as running:
        peer = cpu_per_request(running.modsecurity, [one.as_wire() for one in logged])
    print(f"{'':24}{'requests':>10}{'CPU µs each':>13}{'times less':>12}{'wall s':>8}")
    print(f"{'ModSecurity':24}{len(logged):>10}{peer * 1e6:>13.1f}")

    cases: list[tuple[str, Callable[[Logged], str], int]] = [
        ("combined, once", Logged.as_combined, 1),
        ("combined", Logged.as_combined, args.repeat),
        ("combined, gzip", Logged.as_combined, args.repeat),
        ("nginx JSON", Logged.as_nginx_json, args.repeat),
        ("Caddy JSON", Logged.as_caddy_json, args.repeat),
    ]
    for name, write, copies in cases:
        text = "".join(write(one) + "\n" for one in logged).encode()
        count = len(logged) * copies
        with tempfile.NamedTemporaryFile() as file:
            file.write((gzip.compress(text) if name.endswith("gzip") else text) * copies)
            file.flush()
            runs = [scan(args.bartizan, file.name, count) for _ in range(5)]
        cpu, wall = (statistics.median(column) for column in zip(*runs, strict=True))
        each = cpu / count
        print(f"{'scan: ' + name:24}{count:>10}{each * 1e6:>13.2f}{peer / each:>12.0f}{wall:>8.2f}")


def read_log(path: Path) -> list[Logged]:
    stored = path.read_bytes()
    text = (gzip.decompress(stored) if path.suffix == ".gz" else stored).decode(errors="replace")
    matches = filter(None, map(LINE.match, text.splitlines()))
    return [Logged(match.string, *match.groups()) for match in matches]


def scan(binary: str, path: str, count: int) -> tuple[float, float]:
    """The CPU seconds and wall-clock seconds of one whole run."""
    cpu, wall = children_cpu(), time.perf_counter()
    done = subprocess.run([binary, "scan", "--json", path], capture_output=True, check=False)
    if f"Scanned {count} requests".encode() not in done.stderr:
        raise SystemExit(f"scan did not read every line: {done.stderr.decode()}")
    return children_cpu() - cpu, time.perf_counter() - wall


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compact(**members: object) -> str:
    return json.dumps(members, separators=(",", ":"))


if __name__ == "__main__":
    main()
