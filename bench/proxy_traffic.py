#!/usr/bin/env python3
"""Measures the CPU and the latency of `bartizan serve` on recorded requests, beside nginx.

Each request is sent once to each fresh server, so caches gain only what they would on real traffic.
The requests go to a local origin that does nothing. Needs zstd. Build first: cargo build --release
"""

import argparse
import base64
import http.client
import json
import selectors
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from modsecurity import Server, connect, peers
from proxy_firewall import firewall

CONNECTIONS = 32
FRAMING = {"content-length", "transfer-encoding", "connection", "upgrade", "expect"}
# The servers take turns, so that a change in the machine's load meets them all.
TURNS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="requests, such as validate/browsing.jsonl.zst")
    parser.add_argument("--port", type=int, default=19500, help="the first of four to use")
    parser.add_argument("--modsecurity", type=int, default=2000, help="how many it gets")
    args = parser.parse_args()

    everything = list(read(args.rows))
    median = statistics.median(map(len, everything))
    heavier = [request for request in everything if len(request) > median]
    settings = f'upstream = "http://127.0.0.1:{args.port}"'
    for name, requests in (("All", everything), ("The heavier half", heavier)):
        size = statistics.mean(map(len, requests))
        print(f"{name}: {len(requests)} requests, {size:.0f} bytes on average")
        with (
            peers(args.port) as others,
            firewall(args.port + 3, args.port, "--threads=1", settings=settings) as ours,
        ):
            few = requests[:: len(requests) // args.modsecurity + 1] if args.modsecurity else []
            work = {"Bartizan": ours, "nginx": others.plain}
            compare(work, requests)
            if few:
                compare({"ModSecurity": others.modsecurity}, few)


def compare(servers: dict[str, Server], requests: Sequence[bytes]) -> None:
    before = {name: server.cpu_seconds() for name, server in servers.items()}
    waits: dict[str, list[float]] = {name: [] for name in servers}
    size = len(requests) // TURNS + 1
    for start in range(0, len(requests), size):
        for name, server in servers.items():
            waits[name] += replay(server.port, requests[start : start + size])
    # Work that is put off until after the answers counts too.
    time.sleep(1)
    for name, server in servers.items():
        cost = (server.cpu_seconds() - before[name]) / len(requests) * 1e6
        slowest = statistics.quantiles(waits[name], n=100)[-1] * 1e3
        print(f"  {name:12}{cost:8.1f} µs a request, 99th percentile {slowest:.2f} ms", flush=True)


def replay(port: int, requests: Sequence[bytes]) -> list[float]:
    """The seconds until each request's answer, with one request open on each connection."""
    waiting, waits = iter(requests), []
    with selectors.DefaultSelector() as selector:
        idle = [connect(port) for _ in range(CONNECTIONS)]
        while True:
            for connection, request in zip(list(idle), waiting, strict=False):
                idle.remove(connection)
                connection.sendall(request)
                selector.register(
                    connection, selectors.EVENT_READ, (connection, time.perf_counter())
                )
            if not selector.get_map():
                break
            for key, _ in selector.select():
                connection, started = key.data
                waits.append(time.perf_counter() - started)
                selector.unregister(connection)
                answer = http.client.HTTPResponse(connection)
                answer.begin()
                answer.read()
                if answer.will_close:
                    connection.close()
                idle.append(connect(port) if answer.will_close else connection)
    for connection in idle:
        connection.close()
    return waits


def read(path: Path) -> Iterator[bytes]:
    text = subprocess.run(["zstd", "-dcf", path], capture_output=True, check=True).stdout
    for row in map(json.loads, filter(None, text.split(b"\n"))):
        if row["method"] == "HEAD":
            continue
        body = base64.b64decode(row.get("body_base64") or "") or (row.get("body") or "").encode()
        headers = [
            f"{name}: {value}" for name, value in row["headers"] if name.lower() not in FRAMING
        ]
        if body or row["method"] != "GET":
            headers.append(f"Content-Length: {len(body)}")
        yield (
            "\r\n".join([f"{row['method']} {row['target']} HTTP/1.1", *headers, "", ""]).encode()
            + body
        )


if __name__ == "__main__":
    main()
