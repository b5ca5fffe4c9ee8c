#!/usr/bin/env python3
"""Times HMM training against hmmlearn and the grid search against scikit-learn, on one thread.

    cargo build --release -p bartizan-ml --example classic_speed
    bench/profiles_training.py DATA/papers/csic2010

Both sides get the same inputs, from CSIC's registration form: an HMM for each of its parameters,
and six features for each distinct request.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import time
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

STATES = SYMBOLS = FOLDS = 5
ROUNDS = 10
GAMMAS = [0.0625, 0.25, 1, 4, 16, 64]
PENALTIES = [0.25, 1, 4, 16, 64, 256]
CLASSES = [re.compile(pattern) for pattern in ("[a-zA-Z]", "[0-9]", r"[-_\\]", "[ -/]", "(?s).")]


def forms(path: Path) -> list[dict[str, str]]:
    text = gzip.decompress(path.read_bytes()).decode("latin-1")
    queries = dict.fromkeys(re.findall(r"GET \S+/registro\.jsp\?(\S+)", text))
    return [dict(parse_qsl(query, encoding="latin-1")) for query in queries]


def generalise(value: str) -> list[int]:
    return [next(at for at, kind in enumerate(CLASSES) if kind.match(one)) for one in value]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csic", type=Path)
    parser.add_argument("--binary", default="target/release/examples/classic_speed")
    args = parser.parse_args()
    normal = forms(args.csic / "normalTrafficTraining.txt.gz")
    attacks = forms(args.csic / "anomalousTrafficTest.txt.gz")
    columns = {name: [generalise(form[name]) for form in normal] for name in normal[0]}
    random = np.random.default_rng(0)
    start = random.dirichlet(np.ones(STATES))
    transitions, emissions = (random.dirichlet(np.ones(SYMBOLS), STATES) for _ in range(2))

    hmms: dict[str, CategoricalHMM] = {}
    hmm_seconds, likelihood = 0.0, 0.0
    for name, values in columns.items():
        # The scaled form is hmmlearn's faster one.
        hmm = CategoricalHMM(
            STATES, n_iter=ROUNDS, tol=-1, init_params="", implementation="scaling"
        )
        hmm.n_features = SYMBOLS
        hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = start, transitions, emissions
        joined, lengths = np.concatenate(values)[:, None], [len(value) for value in values]
        clock = time.perf_counter()
        hmms[name] = hmm.fit(joined, lengths)
        hmm_seconds += time.perf_counter() - clock
        likelihood += hmm.score(joined, lengths)

    def score(name: str, value: str) -> float:
        if name not in hmms:
            return -100
        hmm, total = hmms[name], 0.0
        expected = hmm.startprob_
        for symbol in generalise(value):
            joint = expected * hmm.emissionprob_[:, symbol] + 1e-30
            total += np.log(joint.sum())
            expected = joint / joint.sum() @ hmm.transmat_
        return max(total, -100)

    def features(form: dict[str, str]) -> list[float]:
        text = "".join(form.values())
        sensitive = len(re.findall(r"""['"<>;|*=&%()]""", text))
        shape = sum(score(name, value) for name, value in form.items())
        return [form.keys() != columns.keys(), len(text), len(form), "%" in text, sensitive, shape]

    points = scale(np.array([features(form) for form in normal + attacks])).astype(np.float32)
    positive = [False] * len(normal) + [True] * len(attacks)
    folds = [at % FOLDS for at in range(len(points))]
    grid = {"C": PENALTIES, "gamma": GAMMAS}
    search = GridSearchCV(SVC(), grid, cv=PredefinedSplit(folds), refit=False)
    clock = time.perf_counter()
    search.fit(points, positive)
    theirs = {
        "hmm": (hmm_seconds, likelihood),
        "grid": (time.perf_counter() - clock, search.best_score_),
    }

    model = {"start": start, "transitions": transitions, "emissions": emissions.T}
    problem = {
        "start": model,
        "rounds": ROUNDS,
        "parameters": list(columns.values()),
        "points": points,
    }
    problem |= {"positive": positive, "folds": folds, "gammas": GAMMAS, "penalties": PENALTIES}
    given = json.dumps(problem, default=np.ndarray.tolist).encode()
    one_thread = os.environ | {"RAYON_NUM_THREADS": "1"}
    ours = json.loads(subprocess.check_output([args.binary], input=given, env=one_thread))
    print(f"{len(columns)} HMMs on {len(normal)} values each; a grid on {len(points)} points")
    for task, (seconds, result) in theirs.items():
        own_seconds, own_result = ours[task]
        print(f"{task}: {own_seconds:.3f} s against {seconds:.3f} s ({seconds / own_seconds:.1f}x)")
        print(f"  result {own_result:.4f} against {result:.4f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
