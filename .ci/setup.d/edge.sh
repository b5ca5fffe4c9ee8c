#!/usr/bin/env bash
# What crates/bartizan/tests/deploy/edge.rs and package.rs run, and cargo-deny.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(haproxy prometheus dpkg-dev binutils)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi

tools=$PWD/target/tools
if [[ ! -x $tools/cargo-deny/bin/cargo-deny ]]; then
  micromamba create -q -y -p "$tools/cargo-deny" -c conda-forge cargo-deny
fi
mkdir -p "$tools/bin"
ln -sf ../cargo-deny/bin/cargo-deny "$tools/bin/cargo-deny"
