#!/usr/bin/env python3
"""Measures what `--profile` and `--learn` add to the CPU that `bartizan serve` spends on a request.

Build first: cargo build --release
"""

import argparse
import contextlib
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from modsecurity import cpu_per_request, peers
from proxy import page_view
from proxy_firewall import BINARY, firewall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=19200, help="the first of six to use")
    parser.add_argument("--requests", type=int, default=10_000, help="in each of five rounds")
    args = parser.parse_args()

    rng = random.Random(1)
    with contextlib.ExitStack() as stack:
        profile = Path(stack.enter_context(tempfile.TemporaryDirectory()), "site.profile")
        capture = b"".join(page_view(rng) for _ in range(20_000))
        subprocess.run(
            [BINARY, "learn", "-", "--out", profile],
            input=capture,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        stack.enter_context(peers(args.port))
        ways = {"plain": [], "--profile": [f"--profile={profile}"], "--learn": ["--learn"]}
        servers = {
            name: stack.enter_context(firewall(port, args.port, "--threads=1", *flags))
            for port, (name, flags) in enumerate(ways.items(), args.port + 3)
        }
        costs: dict[str, list[float]] = {name: [] for name in servers}
        for _ in range(5):
            requests = [page_view(rng) for _ in range(args.requests)]
            for name, server in servers.items():
                costs[name].append(cpu_per_request(server, requests))
    plain = statistics.median(costs["plain"])
    for name, rounds in costs.items():
        cost = statistics.median(rounds)
        print(f"{name:10}{cost * 1e6:7.1f} µs a page view{cost / plain - 1:+8.1%}")


if __name__ == "__main__":
    main()
