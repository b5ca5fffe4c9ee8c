#!/usr/bin/env python3
"""Holds 1,000 connections open, half of the requests attacks, and reloads every second.

It fails if any request is lost or wrongly answered. Build first: cargo build --release
"""

import argparse
import asyncio
import collections
import os
import random
import re
import resource
import signal
import tempfile
import time
from pathlib import Path

from modsecurity import nginx
from proxy_firewall import SITES, Firewall, firewall

CONNECTIONS = 1000
TEXTS = {200: "blue+kettle+{}", 403: "%3Cscript%3Ealert({})%3C/script%3E"}
Tally = collections.Counter[str]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=19200, help="the first of two to use")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=int, default=500, help="requests a second, in all")
    args = parser.parse_args()

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        tempfile.TemporaryDirectory() as folder,
        nginx(Path(folder), args.port, args.port, 'return 200 "ok";'),
        firewall(args.port + 1, args.port) as ours,
    ):
        tally = asyncio.run(soak(ours, args.seconds, CONNECTIONS / args.rate))
        time.sleep(1)
        log = ours.log.read_text()
    print(
        dict(tally),
        log.count(" blocked "),
        "events,",
        log.count(" reloaded"),
        "reloads",
    )
    raise SystemExit(set(tally) != {"200", "403"} or log.count(" blocked ") != tally["403"])


async def soak(ours: Firewall, seconds: int, pause: float) -> Tally:
    tally = Tally()
    end = time.monotonic() + seconds
    clients = asyncio.gather(*(client(ours.port, n, pause, end, tally) for n in range(CONNECTIONS)))
    for second in range(1, seconds + 1):
        await asyncio.sleep(end - seconds + second - time.monotonic())
        os.kill(ours.pid, signal.SIGHUP)
        if second % max(1, seconds // 10) == 0:
            print(
                f"{second:4} s {tally.total():8} requests {ours.megabytes():6.1f} MB",
                flush=True,
            )
    await clients
    return tally


async def client(port: int, number: int, pause: float, end: float, tally: Tally) -> None:
    """Keeps one connection for the whole run."""
    rng = random.Random(number)
    try:
        await asyncio.sleep(rng.uniform(0, pause))
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.monotonic() < end:
            expected = rng.choice(list(TEXTS))
            writer.write(request(rng, "q=" + TEXTS[expected].format(rng.randrange(10**6))))
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)
            await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
            status = int(head[9:12])
            tally[str(status) if status == expected else f"{status}, not {expected}"] += 1
            await asyncio.sleep(rng.uniform(0, 2 * pause))
        writer.close()
    except (OSError, EOFError) as error:
        tally[f"lost: {type(error).__name__}"] += 1


def request(rng: random.Random, form: str) -> bytes:
    host = f"Host: site{rng.randrange(SITES)}.example\r\n"
    if rng.random() < 0.5:
        return f"GET /search?{form} HTTP/1.1\r\n{host}\r\n".encode()
    return f"POST /search HTTP/1.1\r\n{host}Content-Length: {len(form)}\r\n\r\n{form}".encode()


if __name__ == "__main__":
    main()
