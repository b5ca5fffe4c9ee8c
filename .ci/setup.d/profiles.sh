#!/usr/bin/env bash
# What crates/bartizan/tests/outside_profiles.rs compares the SVM and the HMM with.
set -euo pipefail

pip install -q scikit-learn hmmlearn
