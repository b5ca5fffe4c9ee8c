#!/usr/bin/env python3
"""Measures the CPU that `bartizan serve` spends on a request, beside nginx and ModSecurity.

Build first: cargo build --release
"""

import argparse
import http.client
import json
import random
import statistics
import threading
import time
import uuid
from collections.abc import Iterator
from functools import partial

from modsecurity import Peers, Sender, cpu_per_request, peers, send
from proxy_firewall import SITES, Firewall, firewall

SUBJECTS = ["The kettle", "My order", "Your café's table", "It", "The blue one (size 40)"]
REMARKS = ["arrived late", "doesn't fit", "was 50% off", "looks new", "is just as described"]
ENDINGS = [".", "!", ", and I'd like a refund or a voucher.", "; please call me.", " - thanks."]
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:131.0) Gecko/20100101 Firefox/131.0"
HEADING = f"{'CPU a request, µs':22}{'Bartizan':>10}{'nginx':>10}{'ModSecurity':>13}"
ROUNDS = 4
SUSPECT = "select (a) from <b class='c'> or {{d}} ../e; $(f) && g = 'h' -- "


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=19100, help="the first of five to use")
    parser.add_argument("--upload", type=int, default=2048, help="the large upload's size in MiB")
    args = parser.parse_args()

    rng = random.Random(1)
    with peers(args.port) as others:
        with firewall(args.port + 3, args.port, "--threads=1") as ours:
            print(HEADING)
            row = partial(compare, ours, others)
            row("page view", [page_view(rng) for _ in range(20_000)], 500)
            row("1 KB JSON", [post(order(rng, 1_000)) for _ in range(5_000)], 200)
            row("100 KB JSON", [post(order(rng, 100_000)) for _ in range(100)], 8)
            row("10 MB JSON", [post(order(rng, 10_000_000))] * ROUNDS, 0)
            print(f"ready in {ours.ready_seconds * 1e3:.0f} ms; {ours.megabytes():.0f} MB resident")
            before = ours.cpu_seconds()
            time.sleep(3)
            print(f"CPU in 3 idle seconds: {(ours.cpu_seconds() - before) * 1e3:.2f} ms")
        with firewall(args.port + 4, args.port, "--threads=1") as ours:
            upload(ours, args.upload)
            suspect_bodies(ours, rng)


def compare(
    ours: Firewall,
    others: Peers,
    name: str,
    requests: list[bytes],
    slow: int,
    sender: Sender = send,
    are_attacks: bool = False,
) -> None:
    """ModSecurity gets only the first `slow` requests, and refuses JSON over 128 KB.

    The servers take turns, so that a change in the machine's load meets them all.
    """
    logged = len(ours.log.read_text())
    work = [(ours, requests), (others.plain, requests), (others.modsecurity, requests[:slow])]
    rounds = [
        [cpu_per_request(server, sent[turn::ROUNDS], sender) * 1e6 for server, sent in work if sent]
        for turn in range(ROUNDS)
    ]
    own, plain, *peer = map(statistics.mean, zip(*rounds, strict=True))
    line = f"{name:22}{own:10.1f}{plain:10.1f}"
    if slow:
        line += f"{peer[0]:13.0f}  ({peer[0] / own:.0f} times ours)"
    if (" blocked " in ours.log.read_text()[logged:]) != are_attacks:
        line += "  (not the expected verdicts, so this is wrong)"
    print(line, flush=True)


def upload(ours: Firewall, mebibytes: int) -> None:
    def pieces() -> Iterator[bytes]:
        part = b"--cut\r\nContent-Disposition: form-data; name="
        yield part + b'"file"; filename="film.mp4"\r\n\r\n'
        yield from [random.Random(1).randbytes(1 << 20)] * mebibytes
        yield (b"\r\n" + part + b'"title"\r\n\r\n<script>alert(1)</script>\r\n--cut--\r\n')

    before = ours.cpu_seconds()
    connection = http.client.HTTPConnection("127.0.0.1", ours.port)
    connection.request("POST", "/", pieces(), {"Content-Type": "multipart/form-data; boundary=cut"})
    status = connection.getresponse().status
    print(
        f"{mebibytes} MiB upload, then an attack: {status}, {ours.cpu_seconds() - before:.1f} s"
        f" of CPU, at most {ours.megabytes('VmHWM'):.0f} MB resident"
    )


def suspect_bodies(ours: Firewall, rng: random.Random) -> None:
    """Sent to an excluded field, so that no finding ends the inspection early."""
    for size in (100_000, 1_000_000, 10_000_000):
        text = "".join(SUSPECT.replace("a", str(rng.random())[2:7]) for _ in range(size // 72))
        request = post(json.dumps({"code": text}).encode(), "/snippets/1")
        cost = cpu_per_request(ours, [request]) / len(request)
        print(f"{size} bytes of suspect text: {cost * 1e9:.0f} ns a byte")
    heavy = threading.Thread(target=send, args=(ours.port, [request] * 2))
    heavy.start()
    waits = []
    while heavy.is_alive():
        started = time.perf_counter()
        send(ours.port, [page_view(rng)])
        waits.append((time.perf_counter() - started) * 1e3)
        time.sleep(0.005)
    print(
        f"page views meanwhile: median {statistics.median(waits):.1f} ms, most {max(waits):.1f} ms"
    )


def page_view(rng: random.Random) -> bytes:
    host = f"www.site{rng.randrange(SITES)}.example"
    token = partial(rng.randbytes, 16)
    return (
        f"GET /products/{rng.randrange(10**6)}/reviews?page={rng.randrange(50)}&sort=newest"
        f"&utm_source=newsletter&click={token().hex()} HTTP/1.1\r\n"
        f"Host: {host}\r\nUser-Agent: {AGENT}\r\n"
        "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"
        "Accept-Language: en-GB,en;q=0.5\r\nAccept-Encoding: gzip, deflate, br, zstd\r\n"
        f"Referer: https://{host}/search?q=blue+kettle&from={rng.randrange(10**4)}\r\n"
        f"Cookie: visit={uuid.UUID(bytes=token())}; _ga=GA1.2.{rng.randrange(10**9)}.1730000000; "
        f"basket=%7B%22items%22%3A{rng.randrange(9)}%7D; csrf={token().hex()}\r\n"
        "Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Site: same-origin\r\n\r\n"
    ).encode()


def order(rng: random.Random, size: int) -> bytes:
    items: list[str] = []
    while size > 0:
        item = {
            "id": str(uuid.UUID(bytes=rng.randbytes(16))),
            "image": f"https://cdn.shop.example/items/{rng.randbytes(6).hex()}.jpg?width=400",
            "price": rng.randrange(10**4) / 100,
            # ModSecurity refuses a body of over 1,000 values unread, so the notes are long.
            "note": " ".join(sentence(rng) for _ in range(9)),
        }
        items.append(json.dumps(item, ensure_ascii=False))
        size -= len(items[-1]) + 1
    return f'{{"items":[{",".join(items)}]}}'.encode()


def sentence(rng: random.Random) -> str:
    return f"{rng.choice(SUBJECTS)} {rng.choice(REMARKS)}{rng.choice(ENDINGS)}"


def post(body: bytes, path: str = "/api/orders") -> bytes:
    return (
        f"POST {path} HTTP/1.1\r\nHost: site1.example\r\nUser-Agent: {AGENT}\r\nAccept: */*\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body


if __name__ == "__main__":
    main()
