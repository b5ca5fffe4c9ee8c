#!/usr/bin/env python3
"""Stores a million events through `bartizan serve`, and times the pages and the commands.

Build first: cargo build --release
"""

import argparse
import http.client
import json
import os
import random
import re
import socket
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from proxy_firewall import BINARY, Firewall, firewall

ATTACKS = ["' OR {}=1 -- ", "<script>alert({})</script>", "../../../etc/passwd{}"]
RARE_PAGES = ["{}", "docs/{}", "users/{}/edit", "api/v1/teams/{0}/files/{0}.txt"]
BURST = 500
HOUR = 3_600_000
# One site blocks and one monitors. The requests are put as Envoy puts its questions.
CONFIGURATION = 'site = [{ host = "trial.example", mode = "monitor" }]'
FLAGS = ["--forward-auth=envoy", "--trusted-proxy=127.0.0.1", "--threads=1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=19110)
    parser.add_argument("--events", type=int, default=1_000_000)
    args = parser.parse_args()
    with firewall(args.port, 0, *FLAGS, settings=CONFIGURATION) as ours:
        fill(ours, args.events)
        time_commands(ours.log.parent, time_pages(ours))


def fill(ours: Firewall, events: int) -> None:
    """Sends no faster than events are stored, since a flood would only be counted."""
    rng, path = random.Random(1), ours.log.with_name("bartizan.db")
    with (
        closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database,
        socket.create_connection(("127.0.0.1", ours.port)) as connection,
    ):
        for sent in range(BURST, events + 1, BURST):
            connection.sendall(b"".join(attack(rng) for _ in range(BURST)))
            answers = b""
            while answers.count(b"HTTP/1.1 ") < BURST:
                answers += connection.recv(1 << 20)
            most_waiting = 4 * BURST if sent + BURST <= events else 0
            stored = "SELECT coalesce(max(rowid), 0) FROM events"
            while database.execute(stored).fetchone()[0] < sent - most_waiting:
                time.sleep(0.005)
        # The counts of a month as busy as this hour.
        for hours in range(1, 720):
            database.execute(
                """INSERT OR IGNORE INTO tallies
                SELECT span, subject, start - ?1 * span, site, name || ?1, requests FROM tallies
                WHERE span = ?2 AND start >= ?3 AND subject <> 'traffic'
                ORDER BY row_number() OVER (PARTITION BY subject ORDER BY requests DESC)
                LIMIT 90""",
                (hours, HOUR, (int(time.time() * 1000) - 600_000) // HOUR * HOUR),
            )
        count = database.execute("SELECT count(*) FROM events").fetchone()[0]
    print(
        f"{count} events in {path.stat().st_size / 1e6:.0f} MB, at "
        f"{ours.cpu_seconds() / events * 1e6:.0f} µs of CPU each and at most "
        f"{ours.megabytes('VmHWM'):.0f} MB resident",
        flush=True,
    )


def attack(rng: random.Random) -> bytes:
    """From a few busy clients and very many rare ones, to as many endpoints."""
    is_usual = rng.random() < 0.5
    client = rng.randrange(1500) if is_usual else rng.randrange(1 << 24)
    name = "".join(rng.choices("abcdefghijklmnop", k=5))
    page = "search" if is_usual else rng.choice(RARE_PAGES).format(name)
    text = quote(rng.choice(ATTACKS).format(rng.randrange(10**6)))
    return (
        f"GET /{page}?q={text} HTTP/1.1\r\nHost: {rng.choice(['shop', 'trial'])}.example\r\n"
        f"X-Forwarded-For: 10.{'.'.join(map(str, client.to_bytes(3)))}\r\n\r\n"
    ).encode()


def time_pages(ours: Firewall) -> dict[str, str]:
    """Returns an event on the busiest endpoint."""
    with ours.log.open() as log:
        port = int(re.findall(r"admin on http://127.0.0.1:(\d+)", log.read(4096))[0])
    token = Path(ours.log.with_name("admin-token")).read_text().strip()
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def fetch(path: str) -> tuple[float, bytes]:
        started = time.perf_counter()
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        answer = connection.getresponse()
        body = answer.read()
        if answer.status >= 400:
            raise SystemExit(f"{path}: {answer.status}")
        return (time.perf_counter() - started) * 1e3, body

    busy = "endpoint=GET+/search"
    event: dict[str, str] = json.loads(fetch(f"/api/events?{busy}")[1])["events"][0]
    print(f"{'page':52}{'median ms':>10}{'most':>6}{'CPU ms':>8}")
    for path in [
        *(f"/?range={period}" for period in ("hour", "day", "week", "month")),
        "/events",
        f"/events?q={event['id']}",
        "/events?q=nothing-holds-this",
        f"/events?{busy}&class=xxe",
        "/events?class=sqli&outcome=noted",
        f"/events/{event['id']}",
        f"/events/from/{event['client']}?range=month",
        "/review",
        f"/?{busy}",
        "/?site=default&range=month",
        "/events?client=10.0.0.0/22",
        "/events?q=%D0%BF%D1%80%D0%B8%D0%B2%D0%B5%D1%82",
        "/events?q=nothing-holds-this&all=true",
    ]:
        before = ours.cpu_seconds()
        times = [fetch(path)[0] for _ in range(7)]
        cpu = (ours.cpu_seconds() - before) * 1e3 / len(times)
        print(f"{path:52}{statistics.median(times):10.1f}{max(times):6.0f}{cpu:8.1f}", flush=True)
    print(f"at most {ours.megabytes('VmHWM'):.0f} MB resident")
    return event


def time_commands(data: Path, event: dict[str, str]) -> None:
    """A child's peak memory is never reported as less than this script's own."""
    print(f"{'command':52}{'wall s':>10}{'CPU s':>8}{'MB':>6}")
    for command in [
        "dashboard",
        "overview --range month",
        "events",
        f"events {event['id']}",
        f"events --client {event['client']}",
        "events --search nothing-holds-this",
        "events --json",
        "events --csv",
        "report",
        f"exclusions add {event['id']}",
        "exclusions",
        f"feedback attack {event['id']}",
        "feedback export",
        "model try built-in",
        "model",
        "model promote",
        "model rollback",
        "bans",
        "endpoints reset",
        f"database move --to sqlite:{data}/copy.db",
    ]:
        started = time.perf_counter()
        words = [str(BINARY), *command.split(), f"--data-dir={data}"]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"{command} failed")
        wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        print(f"{command:52.50}{wall:10.2f}{cpu:8.2f}{usage.ru_maxrss / 1024:6.0f}", flush=True)


if __name__ == "__main__":
    main()
