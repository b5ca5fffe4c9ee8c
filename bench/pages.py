"""Time the page models beside scikit-learn and PyTorch, on the same pages and threads.

    python bench/pages.py DATA/pages/pages.jsonl.zst [--binary target/release/bartizan]

Bartizan's times are whole commands, from start to exit, reading the file. scikit-learn only
transforms pages that are already in memory, with a fitted vocabulary, and scores nothing. PyTorch
gets ready-made tensors, fused Adam and flushed subnormals, and the faster of two ways to write the
convolution. An epoch is the difference between a long run and a short one.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn

FEATURES, WINDOW, FILTERS, BATCH = 8000, 16, 16, 32


def seconds(work: Callable[[], object], tries: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(tries))


def ours(binary: Path, threads: int, *arguments: object) -> float:
    command = [str(part) for part in (binary, *arguments)]
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    return seconds(
        lambda: subprocess.run(command, env=environment, check=True, capture_output=True)
    )


def torch_epoch(vectors: torch.Tensor, labels: torch.Tensor, first: list[nn.Module]) -> float:
    layers = [*first, nn.Flatten()]
    for inputs, outputs in [(FEATURES // WINDOW * FILTERS, 32), (32, 32), (32, 16), (16, 2)]:
        layers += [nn.ELU(), nn.Linear(inputs, outputs)]
    network = nn.Sequential(*layers)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)

    def epochs() -> None:
        for _ in range(10):
            for batch in torch.randperm(len(labels)).split(BATCH):
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(network(vectors[batch]), labels[batch])
                torch.autograd.backward(loss)
                optimiser.step()

    return seconds(epochs) / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/bartizan"))
    parser.add_argument("--every", type=int, default=8, help="take every Nth page")
    options = parser.parse_args()
    text = subprocess.run(["zstd", "-dcf", options.pages], capture_output=True, check=True).stdout
    lines = text.rstrip(b"\n").split(b"\n")[:: options.every]
    rows = [json.loads(line) for line in lines]
    pages = [row["html"] for row in rows]
    print(f"{len(pages)} pages, {sum(map(len, pages)) / 1e6:.1f} million characters")

    vectoriser = TfidfVectorizer(analyzer="char", ngram_range=(2, 3), max_features=FEATURES)
    vectoriser.fit(pages[::10])
    start = time.perf_counter()
    matrix = vectoriser.transform(pages)
    theirs = time.perf_counter() - start
    vectors = torch.tensor(matrix.toarray(), dtype=torch.float32)
    labels = torch.tensor([int(row["label"] == "defaced") for row in rows])
    torch.set_flush_denormal(True)

    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "pages.jsonl"), Path(folder, "cnn")
        data.write_bytes(b"\n".join(lines))
        train = ["train", data, "--arch", "page-cnn", "--out", model, "--epochs"]
        for threads in (1, 2):
            short, long = (ours(options.binary, threads, *train, count) for count in (4, 64))
            epoch = (long - short) / 60
            torch.set_num_threads(threads)
            firsts: list[list[nn.Module]] = [
                [nn.Unflatten(1, (1, -1)), nn.Conv1d(1, FILTERS, WINDOW, stride=WINDOW)],
                [nn.Unflatten(1, (-1, WINDOW)), nn.Linear(WINDOW, FILTERS)],
            ]
            peer = min(torch_epoch(vectors, labels, first) for first in firsts)
            print(
                f"training, {threads} threads: an epoch {epoch * 1e3:.1f} ms, PyTorch "
                f"{peer * 1e3:.1f} ms, {peer / epoch:.1f} times; 64 epochs with features "
                f"{long:.2f} s, scikit-learn and PyTorch {theirs + 64 * peer:.2f} s"
            )
        for name, flags in [("page-text", []), ("page-cnn", ["--model", str(model)])]:
            took = ours(options.binary, 1, "eval", data, *flags)
            print(
                f"scoring with {name}, 1 thread: {took:.3f} s, TfidfVectorizer {theirs:.2f} s, "
                f"{theirs / took:.0f} times"
            )


if __name__ == "__main__":
    main()
