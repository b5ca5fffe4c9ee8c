#!/usr/bin/env python3
"""Measures the CPU of the other ways through `bartizan serve`, beside nginx and ModSecurity.

Build first: cargo build --release. Needs openssl, and: pip install h2
"""

import argparse
import contextlib
import random
import re
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import h2.connection
import h2.events
from modsecurity import TLS_OFFSET, Peers, connect, peers, send
from proxy import HEADING, compare, page_view, sentence
from proxy_firewall import configuration, firewall

PAGE = "/files/page.html"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=19300, help="the first of 14 to use")
    args = parser.parse_args()

    rng, port = random.Random(1), args.port + 3

    def views(count: int, path: str = "") -> list[bytes]:
        target = rb"(?<=^GET )\S+"
        made = (page_view(rng) for _ in range(count))
        return [re.sub(target, path.encode(), view) if path else view for view in made]

    with contextlib.ExitStack() as stack:
        files = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_files(files, rng)
        others = stack.enter_context(peers(args.port, files))
        settings = f"""
            listen_tls = "{port + TLS_OFFSET}"
            certificate = [{{ cert = "{files}/cert.pem", key = "{files}/key.pem" }}]
            watch.shield = "https://shop.example{PAGE}"
            {configuration(args.port)}"""
        print(HEADING)
        with firewall(port, args.port, "--threads=1", settings=settings) as ours:
            row = partial(compare, ours, others)
            row("a connection each", views(3_000), 300, each_apart)
            row("TLS", views(10_000), 300, partial(send, dial=connect_tls))
            row("a TLS handshake each", views(600), 200, partial(each_apart, is_tls=True))
            row("HTTP/2", views(6_000), 300, send_http2)
            row("30 KB answer", views(5_000, PAGE), 300)
            row("10 MB answer", views(64, "/files/large"), 32)
            visits = [re.sub(rb"Host: \S+", b"Host: shop.example", v) for v in views(5_000, PAGE)]
            row("shielded, cookies", visits, 0)
            row("shielded, none", [re.sub(rb"Cookie: .*\n", b"", visit) for visit in visits], 0)
            attacks = [view.replace(b"=newest", attack(rng)) for view in views(3_000)]
            row("blocked", attacks, 300, are_attacks=True)
        with firewall(port, args.port, "--threads=1", "--forward-auth=nginx") as ours:
            line = rb"GET / HTTP/1.1\r\nX-Original-Method: GET\r\nX-Original-URI: \1\r\n"
            questions = [re.sub(rb"^GET (\S+) .*\n", line, view) for view in views(10_000)]
            # Here plain nginx only answers 200, and there is no ModSecurity that does the same.
            compare(ours, Peers(*[others.origin] * 3), "forward-auth", questions, 0)


def write_files(folder: Path, rng: random.Random) -> None:
    paragraphs = (f"<p class=review>{sentence(rng)} {sentence(rng)}</p>\n" for _ in range(300))
    (folder / "page.html").write_text(f"<!doctype html><title>Reviews</title>{''.join(paragraphs)}")
    (folder / "large").write_bytes(rng.randbytes(10_000_000))
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
    command = [*certify.split(), "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def attack(rng: random.Random) -> bytes:
    return b"=1%%27+union+select+password,%d+from+users--+" % rng.randrange(10**6)


def connect_tls(port: int, protocol: str = "http/1.1") -> socket.socket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols([protocol])
    return context.wrap_socket(connect(port + TLS_OFFSET))


def each_apart(port: int, requests: Sequence[bytes], is_tls: bool = False) -> None:
    for request in requests:
        send(port, [request], connect_tls if is_tls else connect)


def send_http2(port: int, requests: Sequence[bytes]) -> None:
    state = h2.connection.H2Connection()
    state.initiate_connection()
    with connect_tls(port, "h2") as connection:
        for request in requests:
            line, host, *lines = request.decode().strip().split("\r\n")
            pseudo = [(":method", "GET"), (":scheme", "https"), (":path", line.split()[1])]
            pseudo.append((":authority", host.split()[1]))
            headers = [line.partition(": ")[::2] for line in lines]
            state.send_headers(state.get_next_available_stream_id(), pseudo + headers, True)
            events: Sequence[object] = []
            while not any(isinstance(event, h2.events.StreamEnded) for event in events):
                connection.sendall(state.data_to_send())
                if not (received := connection.recv(1 << 16)):
                    raise SystemExit("an HTTP/2 connection ended early")
                events = state.receive_data(received)


if __name__ == "__main__":
    main()
