#!/usr/bin/env bash
# What crates/bartizan/tests/outside_pages.rs runs: a browser to render pages in.
set -euo pipefail

if ! dpkg -s chromium >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium
fi
