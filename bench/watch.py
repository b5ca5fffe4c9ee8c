"""Watch many pages on loopback, and report the checks made, the processor time and the memory.

    python bench/watch.py [--binary target/release/bartizan] [--pages 10000] [--rounds 2]

Each page has 30 kB and a token that differs at every fetch, so none is passed by its hash; one in
ten also has a new headline each time. Reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

WORDS = ["harbour", "council", "bridge", "market", "school", "weather", "festival", "railway"]
TOKENS = itertools.count()


def story(seed: int) -> str:
    headline = " ".join(random.Random(seed).choices(WORDS, k=8))
    picture = f'<img class="thumb wide" src="/media/{seed}.jpg" width="320" height="200" alt="">'
    return f'<li class="story card"><a href="/story/{seed}">{picture}{headline}</a></li>\n'


STORIES = "".join(map(story, range(160)))


def page(number: int) -> str:
    token = next(TOKENS)
    latest = story(1000 + token) if number % 10 == 0 else ""
    head = f'<title>Page {number}</title><meta name="token" content="{token}">'
    return f"<html><head>{head}</head><body><ul>{latest}{STORIES}</ul></body></html>"


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while request := await reader.readuntil(b"\r\n\r\n"):
            body = page(int(request.split()[1][1:])).encode()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def measure(binary: Path, pages: int, rounds: int, folder: Path) -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    urls = folder / "urls.txt"
    urls.write_text("".join(f"http://127.0.0.1:{port}/{number}\n" for number in range(pages)))
    start = time.monotonic()
    watcher = await asyncio.create_subprocess_exec(
        binary,
        "watch",
        "--sitemap",
        urls,
        "--json",
        "--data-dir",
        folder,
        stdout=asyncio.subprocess.PIPE,
    )
    assert watcher.stdout
    try:
        states = Counter[str]()
        while states.total() < pages * rounds:
            states[json.loads(await watcher.stdout.readline())["state"]] += 1
        process = Path(f"/proc/{watcher.pid}")
        peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) / 1000
        ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
    finally:
        watcher.terminate()
        await watcher.communicate()
    print(
        f"{dict(states)} in {time.monotonic() - start:.0f} s; peak memory {peak:.0f} MB; "
        f"{ticks / os.sysconf('SC_CLK_TCK') / states.total() * 1e3:.2f} ms of processor a check"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/bartizan"))
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(options.binary, options.pages, options.rounds, Path(folder)))


if __name__ == "__main__":
    main()
