"""Time Bartizan's classifiers beside PyTorch's, on the same rows, sizes and threads.

    cargo build --release -p bartizan-detect --example classifier_speed
    python bench/pytorch.py DATA/papers/allnewv2.jsonl.zst --threads 1

PyTorch gets what a careful user would give it: batches of rows of like length, padded only to
their longest; fused Adam; subnormal numbers flushed; and, for scoring, the faster of eager mode
and a frozen trace. It is handed ready-made tensors, while Bartizan's times include tokenising.
With --pretrained DIR it times that BERT alone, and PyTorch's word table gets the faster of fused
Adam and SparseAdam.
One thread is timed by the processor's clock, several by the wall's.
"""

# mypy: allow-subclassing-any

import argparse
import json
import os
import random
import subprocess
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.jit._freeze import freeze
from torch.jit._trace import trace

OURS = Path(__file__).parent.parent / "target/release/examples/classifier_speed"
CASES = [
    ("text-cnn", "paper-000"),
    ("bilstm", "paper-000"),
    ("tiny-bert", "paper-000"),
    ("bilstm", "paper-001"),
]
SCORING_BATCHES = (32, 128)

Row = tuple[list[int], int]
Batch = tuple[Tensor, Tensor]


class TextCnn(nn.Module):
    def __init__(self, recipe: dict[str, Any], padding: int) -> None:
        super().__init__()
        width, hidden = recipe["embedding"], recipe["hidden"]
        self.embedding = nn.Embedding(padding + 1, width, padding_idx=padding)
        self.convs = nn.ModuleList(
            nn.Conv1d(width, hidden, size, padding=size // 2) for size in (3, 4, 5)
        )
        self.output = nn.Sequential(
            nn.ReLU(), nn.Dropout(recipe["dropout"]), nn.Linear(3 * hidden, 2)
        )

    def forward(self, ids: Tensor) -> Any:
        embedded = self.embedding(ids).transpose(1, 2).contiguous()
        return self.output(torch.cat([conv(embedded).max(2).values for conv in self.convs], 1))


class BiLstm(nn.Module):
    """Reads its little padding too: packed sequences would leave oneDNN's fused path, and are slower."""

    def __init__(self, recipe: dict[str, Any], padding: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(padding + 1, recipe["embedding"], padding_idx=padding)
        self.lstm = nn.LSTM(recipe["embedding"], recipe["hidden"], bidirectional=True)
        self.output = nn.Sequential(
            nn.Dropout(recipe["dropout"]), nn.Linear(2 * recipe["hidden"], 2)
        )

    def forward(self, ids: Tensor) -> Any:
        _, (ends, _) = self.lstm(self.embedding(ids.t()))
        return self.output(torch.cat([ends[0], ends[1]], 1))


class Block(nn.Module):
    def __init__(self, width: int, inner: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.feed = nn.Sequential(
            nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width), nn.Dropout(dropout)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, mask: Tensor) -> Any:
        query, key, value = (
            self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value, mask)
        tokens = self.first_norm(tokens + self.merge(attended.transpose(1, 2).flatten(2)))
        return self.second_norm(tokens + self.feed(tokens))


class TinyBert(nn.Module):
    def __init__(self, recipe: dict[str, Any], padding: int) -> None:
        super().__init__()
        width = recipe["embedding"]
        shape = recipe.get("pretrained", {"blocks": 2, "heads": 4})
        self.padding = padding
        self.embedding = nn.Embedding(padding + 1, width, padding_idx=padding)
        self.positions = nn.Parameter(torch.randn(recipe["length"] + 1, width))
        self.norm = nn.LayerNorm(width)
        self.blocks = nn.ModuleList(
            Block(width, recipe["hidden"], shape["heads"], recipe["dropout"])
            for _ in range(shape["blocks"])
        )
        self.output = nn.Sequential(nn.Dropout(recipe["dropout"]), nn.Linear(width, 2))

    def forward(self, ids: Tensor) -> Any:
        mask = (ids != self.padding)[:, None, None, :]
        tokens = self.norm(self.embedding(ids) + self.positions[: ids.size(1)])
        for block in self.blocks:
            tokens = block(tokens, mask)
        return self.output(tokens[:, 0])


MODELS = {"text-cnn": TextCnn, "bilstm": BiLstm, "tiny-bert": TinyBert}


def batches(rows: list[Row], size: int, padding: int) -> list[Batch]:
    by_length = sorted(rows, key=lambda row: len(row[0]))
    made = []
    for start in range(0, len(rows), size):
        part = by_length[start : start + size]
        longest = len(part[-1][0])
        ids = torch.tensor([ids + [padding] * (longest - len(ids)) for ids, _ in part])
        made.append((ids, torch.tensor([min(label, 1) for _, label in part])))
    random.Random(0).shuffle(made)
    return made


def least_seconds(work: Callable[[], None]) -> float:
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    times = []
    for _ in range(3):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def train(model: nn.Module, optimisers: list[torch.optim.Optimizer], data: list[Batch]) -> None:
    for ids, labels in data:
        model.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(ids), labels))
        for optimiser in optimisers:
            optimiser.step()


def score(model: nn.Module, data: list[Batch]) -> None:
    with torch.inference_mode():
        for ids, _ in data:
            model(ids).softmax(1)


def time_pytorch(ours: dict[str, Any]) -> dict[str, float]:
    recipe, rows, padding = ours["recipe"], ours["rows"], ours["ids"]
    model: Any = MODELS[recipe["architecture"]](recipe, padding)
    rate = recipe["training"]["learning_rate"]
    data = batches(rows, recipe["training"]["batch_size"], padding)
    plans_to_train: list[list[torch.optim.Optimizer]] = [
        [torch.optim.Adam(model.parameters(), rate, fused=True)]
    ]
    if "pretrained" in recipe:
        table = model.embedding.weight
        rest = [tensor for tensor in model.parameters() if tensor is not table]
        plans_to_train.append(
            [torch.optim.Adam(rest, rate, fused=True), torch.optim.SparseAdam([table], rate)]
        )
    times = []
    for optimisers in plans_to_train:
        model.embedding.sparse = len(optimisers) > 1
        times.append(least_seconds(partial(train, model, optimisers, data)))
    seconds = {"train": min(times)}

    traced: Callable[..., Any] = trace
    forms = [model.eval(), freeze(traced(model, data[0][0], check_trace=False))]
    plans = {
        "batch": [batches(rows, size, padding) for size in SCORING_BATCHES],
        "single": [batches(rows[: ours["single_rows"]], 1, padding)],
    }
    for task, choices in plans.items():
        seconds[task] = min(
            least_seconds(partial(score, form, data)) for form in forms for data in choices
        )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a labelled file of values")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rows", type=int, default=4096)
    parser.add_argument("--example", default=OURS, help="the built classifier_speed")
    parser.add_argument("--pretrained", help="a Hugging Face BERT folder")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    environment = os.environ | {"RAYON_NUM_THREADS": str(args.threads)}

    print(f"PyTorch {torch.__version__}, {args.threads} threads; microseconds a row")
    print(f"{'model':22}{'task':8}{'Bartizan':>10}{'PyTorch':>10}{'ratio':>8}")
    for architecture, preset in [("tiny-bert", "paper-000")] if args.pretrained else CASES:
        command = [str(args.example), args.data, architecture, preset, str(args.rows)]
        command += [args.pretrained] if args.pretrained else []
        ours = json.loads(
            subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
        )
        for task, theirs in time_pytorch(ours).items():
            scale = 1e6 / (ours["single_rows"] if task == "single" else len(ours["rows"]))
            mine = ours["seconds"][task]
            name = f"{architecture} {preset}"
            print(
                f"{name:22}{task:8}{mine * scale:10.1f}{theirs * scale:10.1f}{theirs / mine:8.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
