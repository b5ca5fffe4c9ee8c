#!/usr/bin/env bash
# What crates/bartizan/tests/outside_detector.rs runs: an emulated processor without SIMD extensions.
set -euo pipefail

if ! dpkg -s qemu-user >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends qemu-user
fi
