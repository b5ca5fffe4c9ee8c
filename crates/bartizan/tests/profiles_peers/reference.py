"""Solves the problem in the JSON file that is named with scikit-learn or hmmlearn."""

import json
import sys
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC


def svm(problem: dict[str, Any]) -> list[float]:
    model = SVC(**problem["settings"]).fit(problem["points"], problem["positive"])
    return [float(value) for value in model.decision_function(problem["points"])]


def grid(problem: dict[str, Any]) -> list[float]:
    points, positive = np.array(problem["points"]), np.array(problem["positive"])
    folds = PredefinedSplit(problem["folds"])
    models = [SVC(gamma=gamma, C=c) for gamma in problem["gammas"] for c in problem["penalties"]]
    return [
        float(np.mean(cross_val_predict(m, points, positive, cv=folds) == positive)) for m in models
    ]


def hmm(problem: dict[str, Any]) -> list[float]:
    start, sequences = problem["start"], problem["sequences"]
    model = CategoricalHMM(len(start["start"]), n_iter=problem["rounds"], tol=-1, init_params="")
    model.startprob_ = np.array(start["start"])
    model.transmat_ = np.array(start["transitions"])
    model.emissionprob_ = np.array(start["emissions"]).T
    model.fit(np.concatenate(sequences)[:, None], [len(one) for one in sequences])
    return [float(model.score(np.array(one)[:, None])) for one in sequences]


with open(sys.argv[1]) as file:
    given = json.load(file)
print(json.dumps([{"svm": svm, "grid": grid, "hmm": hmm}[one["task"]](one) for one in given]))
