#!/usr/bin/env bash
# What crates/bartizan/tests/outside_spark.rs runs: Spark, and the Java that it needs.
set -euo pipefail

if ! dpkg -s default-jre-headless >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends default-jre-headless
fi
pip install -q pyspark
