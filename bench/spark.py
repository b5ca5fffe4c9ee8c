#!/usr/bin/env python3
"""Times the Spark job's `scan` with one and two executors, and one `bartizan scan` beside it.

    cargo build --release && bench/spark.py access.log.gz

The log is repeated to make an archive. Each run on Spark is also timed on the log's first line,
which shows what Spark takes to start.
"""

import argparse
import gzip
import os
import subprocess
import tempfile
import time
from pathlib import Path

JOB = Path(__file__).parent.parent / "packaging/spark/bartizan_job.py"
ON_LOOPBACK = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}


def seconds(command: list[str], statuses: tuple[int, ...]) -> float:
    clock = time.perf_counter()
    done = subprocess.run(command, env=ON_LOOPBACK, capture_output=True, check=False)
    if done.returncode not in statuses:
        raise SystemExit(done.stderr.decode(errors="replace"))
    return time.perf_counter() - clock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="gzip")
    parser.add_argument("--binary", default="target/release/bartizan")
    parser.add_argument("--copies", type=int, default=200)
    args = parser.parse_args()
    text = gzip.decompress(args.log.read_bytes())
    lines = text.count(b"\n") * args.copies
    with tempfile.TemporaryDirectory() as folder:
        archive, tiny = Path(folder, "archive.log"), Path(folder, "tiny.log")
        archive.write_bytes(text * args.copies)
        tiny.write_bytes(text.splitlines(keepends=True)[0])
        alone = seconds([args.binary, "scan", "--json", str(archive)], (0, 1))
        print(f"{lines} lines, {archive.stat().st_size / 1e6:.0f} MB")
        print(f"one process: {alone:.1f} s, {lines / alone:,.0f} lines a second")
        for executors in (1, 2):
            submit = ["spark-submit", f"--master=local-cluster[{executors},1,1024]"]
            submit += ["--conf=spark.ui.enabled=false", str(JOB), f"--binary={args.binary}", "scan"]
            start, whole = (
                seconds([*submit, str(log), f"--out={log}.{executors}"], (0,))
                for log in (tiny, archive)
            )
            rate = lines / (whole - start)
            print(
                f"{executors} executors: {whole:.1f} s, {start:.1f} s of it to start; {rate:,.0f} a second"
            )


if __name__ == "__main__":
    main()
