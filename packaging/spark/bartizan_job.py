"""Runs `bartizan scan` or `bartizan learn` over logs that Spark can read, one request a line.

spark-submit bartizan_job.py --binary ./bartizan scan  hdfs:///logs --out hdfs:///findings
spark-submit bartizan_job.py --binary ./bartizan learn hdfs:///logs --out site.profile
"""

import argparse
import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pyspark import RDD, SparkFiles
from pyspark.sql import SparkSession

# A file, and the byte at which one piece of it starts.
Piece = tuple[str, int]
Line = tuple[str, int, bytes]


class Bartizan(NamedTuple):
    """The names under which the binary, and the files that its flags name, were shipped."""

    binary: str
    files: dict[str, str]
    flags: list[str]

    def run(self, words: list[str], lines: Iterable[bytes] = ()) -> bytes:
        named = [f"--{flag}={SparkFiles.get(name)}" for flag, name in self.files.items()]
        command = [SparkFiles.get(self.binary), *words, *named, *self.flags]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            job = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=errors)
            # A binary that stops reading has said why.
            with contextlib.suppress(BrokenPipeError), job:
                assert job.stdin
                job.stdin.writelines(line + b"\n" for line in lines)
            errors.seek(0)
            message = errors.read().decode(errors="replace")
            sys.stderr.write(message)
            if job.returncode not in (0, 1):
                raise RuntimeError(message)
            out.seek(0)
            return out.read()

    def learn(self, words: list[str], samples: list[bytes], lines: Iterable[bytes] = ()) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, str(number)) for number in range(len(samples))]
            for path, sample in zip(paths, samples, strict=True):
                path.write_bytes(sample)
            out = Path(folder, "out")
            self.run(
                ["learn", *words, *(f"--merge={path}" for path in paths), f"--out={out}"], lines
            )
            return out.read_bytes()


def scan(bartizan: Bartizan, lines: RDD[Line], out: str) -> None:
    def scan_pieces(rows: Iterable[Line]) -> Iterator[tuple[Piece, int, list[bytes]]]:
        for piece, own in itertools.groupby(rows, key=lambda row: (row[0], row[1])):
            count = itertools.count()
            texts = (row[2] for row, _ in zip(own, count, strict=False))
            found = bartizan.run(["scan", "-", "--json"], texts)
            yield piece, next(count), found.splitlines()

    clock = time.perf_counter()
    scanned = lines.mapPartitions(scan_pieces).cache()
    # Each piece counted its lines from 1, so add those of the file's earlier pieces.
    earlier: dict[Piece, int] = {}
    totals: dict[str, int] = {}
    for piece, count in sorted(scanned.map(lambda one: (one[0], one[1])).collect()):
        earlier[piece] = totals.get(piece[0], 0)
        totals[piece[0]] = earlier[piece] + count

    def placed(one: tuple[Piece, int, list[bytes]]) -> Iterator[str]:
        piece, _, found = one
        for finding in map(json.loads, found):
            yield json.dumps(finding | {"file": piece[0], "line": finding["line"] + earlier[piece]})

    scanned.flatMap(placed).saveAsTextFile(out)
    print(f"Scanned {sum(totals.values())} lines in {time.perf_counter() - clock:.1f} s")


def learn(bartizan: Bartizan, lines: RDD[Line], out: str) -> None:
    def sample(rows: Iterable[Line]) -> list[bytes]:
        return [bartizan.learn(["-", "--partial"], [], (row[2] for row in rows))]

    merged = lines.mapPartitions(sample).treeReduce(
        lambda a, b: bartizan.learn(["--partial"], [a, b])
    )
    Path(out).write_bytes(bartizan.learn([], [merged]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["scan", "learn"])
    parser.add_argument("paths", nargs="+", help="files, folders or patterns")
    parser.add_argument(
        "--out", required=True, help="scan: a new folder; learn: a file on the driver"
    )
    parser.add_argument("--binary", type=Path, required=True, help="built for the executors")
    for flag in ("model", "profile", "config"):
        parser.add_argument(f"--{flag}", type=Path)
    parser.add_argument("--ignore-clients", action="store_true")
    args = parser.parse_args()

    spark = SparkSession.builder.appName(f"bartizan {args.command}").getOrCreate()
    files = {flag: path for flag in ("model", "profile", "config") if (path := vars(args)[flag])}
    for path in [args.binary, *files.values()]:
        spark.sparkContext.addFile(path.resolve(strict=True).as_uri())
    names = {flag: path.resolve().name for flag, path in files.items()}
    flags = ["--ignore-clients"] if args.ignore_clients else []
    # As bytes, since logs hold whatever clients sent.
    columns = ["_metadata.file_path", "_metadata.file_block_start", "cast(value as binary)"]
    lines: RDD[Any] = spark.read.text(args.paths, lineSep="\n").selectExpr(*columns).rdd
    job = scan if args.command == "scan" else learn
    job(Bartizan(args.binary.resolve().name, names, flags), lines, args.out)
    spark.stop()


if __name__ == "__main__":
    main()
