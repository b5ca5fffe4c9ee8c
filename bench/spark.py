#!/usr/bin/env python3
"""Times the Spark job's `scan` with one and two executors, and one `bartizan scan` beside it.

    cargo build --release && bench/spark.py access.log.gz

The log is repeated to make an archive. The job's own time leaves out the start of Spark's driver.
"""

import argparse
import gzip
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

JOB = Path(__file__).parent.parent / "packaging/spark/bartizan_job.py"
ON_LOOPBACK = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}


def timed(command: list[str]) -> tuple[float, str]:
    clock = time.perf_counter()
    done = subprocess.run(command, env=ON_LOOPBACK, capture_output=True, text=True, check=False)
    if "Scanned" not in done.stdout + done.stderr:
        raise SystemExit(done.stderr)
    return time.perf_counter() - clock, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="gzip")
    parser.add_argument("--binary", default="target/release/bartizan")
    parser.add_argument("--copies", type=int, default=100)
    args = parser.parse_args()
    text = gzip.decompress(args.log.read_bytes())
    lines = text.count(b"\n") * args.copies
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "archive.log")
        archive.write_bytes(text * args.copies)
        alone, _ = timed([args.binary, "scan", "--json", str(archive)])
        print(f"{lines} lines, {archive.stat().st_size / 1e6:.0f} MB")
        print(f"one process: {alone:.1f} s, {lines / alone:,.0f} lines a second")
        for executors in (1, 2):
            submit = ["spark-submit", f"--master=local-cluster[{executors},1,1024]"]
            submit += ["--conf=spark.ui.enabled=false", str(JOB), f"--binary={args.binary}", "scan"]
            whole, said = timed([*submit, str(archive), f"--out={archive}.{executors}"])
            own = float(re.findall(r"Scanned \d+ lines in (\S+) s", said)[0])
            print(
                f"{executors} executors: {whole:.1f} s, the job {own} s, {lines / own:,.0f} a second"
            )


if __name__ == "__main__":
    main()
