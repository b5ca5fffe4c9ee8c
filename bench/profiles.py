#!/usr/bin/env python3
"""Measures what `learn` takes, and the CPU that its profile adds to each request in `scan`.

cargo build --release && bench/profiles.py FILE...
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float
    output: str


def cost(command: list[str]) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        _, _, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        output.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--binary", default="target/release/bartizan")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        profile, clock = Path(folder, "profile"), time.perf_counter()
        learned = cost([args.binary, "learn", *args.files, f"--out={profile}"])
        print(f"learn: {time.perf_counter() - clock:.2f} s, {learned.megabytes:.0f} MB of memory")
        print(f"profile: {profile.stat().st_size / 1000:.0f} kB")
        for flags in ([], [f"--profile={profile}"]):
            scan = [args.binary, "scan", "--summary", *flags]
            start = min(cost([*scan, os.devnull]) for _ in range(args.runs))
            whole = min(cost([*scan, *args.files]) for _ in range(args.runs))
            requests = int(re.findall(r"\d+", whole.output)[0])
            each = (whole.cpu_seconds - start.cpu_seconds) / requests * 1e6
            print(f"scan {'with' if flags else 'without'} it: {each:.2f} µs of CPU a request")


if __name__ == "__main__":
    main()
