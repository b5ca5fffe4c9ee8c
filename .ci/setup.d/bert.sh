#!/usr/bin/env bash
# The pretrained BERT that crates/bartizan/tests/outside_training.rs reads.
set -euo pipefail

model=https://huggingface.co/google/bert_uncased_L-2_H-128_A-2/resolve/main
curl -fsSL --retry 3 --create-dirs --output-dir target/tools/bert \
  -O "$model/{config.json,model.safetensors,vocab.txt}"
