#!/usr/bin/env python3
"""Measures what learning adds to the CPU that `bartizan serve` spends on a request.

cargo build --release && bench/proxy_profile.py DATA/validate/browsing.jsonl.zst

The file's requests are sent in rounds, from one client and from many. The first rounds fill the sample
and include its early fits. The later ones show a site that is known.
"""

import argparse
import base64
import contextlib
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from urllib.parse import quote

from modsecurity import cpu_per_request, peers
from proxy_firewall import firewall

FRAMING = {"content-length", "transfer-encoding", "connection", "upgrade", "x-forwarded-for"}
# Seconds until the fits of the first round are over.
SETTLING = 20


def requests(path: str, clients: int) -> Iterator[bytes]:
    lines = subprocess.run(["zstd", "-dc", "--long", path], capture_output=True, check=True).stdout
    for number, row in enumerate(json.loads(line) for line in lines.split(b"\n") if line):
        body = base64.b64decode(row.get("body_base64", "")) or row.get("body", "").encode()
        headers = [pair for pair in row["headers"] if pair[0].lower() not in FRAMING]
        headers.append(("Content-Length", len(body)))
        headers.append(("X-Forwarded-For", f"10.0.0.{number % clients}"))
        head = f"{row['method']} {quote(row['target'], bytes(range(33, 127)))} HTTP/1.1\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in headers)
        yield f"{head}\r\n".encode() + body


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--port", type=int, default=19200, help="the first of six to use")
    parser.add_argument("--rounds", type=int, default=5, help="after the first")
    args = parser.parse_args()

    one, many = (list(requests(args.file, clients)) for clients in (1, 200))
    ways = {
        "learn = false": ("learn = false", many),
        "one client": ("", one),
        "200 clients": ("", many),
    }
    common = f"upstream = '127.0.0.1:{args.port}'\ntrusted_proxies = '127.0.0.1'\n"
    with contextlib.ExitStack() as stack:
        stack.enter_context(peers(args.port))
        servers = [
            stack.enter_context(firewall(port, args.port, "--threads=1", settings=common + own))
            for port, (own, _) in enumerate(ways.values(), args.port + 3)
        ]
        pairs = list(zip(servers, (sent for _, sent in ways.values()), strict=True))
        for server, sent in pairs:
            cpu_per_request(server, sent)
        time.sleep(SETTLING)
        starts = [server.cpu_seconds() for server in servers]
        rounds = [[cpu_per_request(*pair) for pair in pairs] for _ in range(args.rounds)]
        for at, (name, server) in enumerate(zip(ways, servers, strict=True)):
            cost = statistics.median(costs[at] for costs in rounds)
            added = statistics.median(costs[at] / costs[0] - 1 for costs in rounds)
            print(
                f"{name:14}{cost * 1e6:6.1f} µs a request{added:+7.1%}; the first round "
                f"{starts[at] - starts[0]:+.2f} s; at most {server.megabytes('VmHWM'):.0f} MB"
            )


if __name__ == "__main__":
    main()
