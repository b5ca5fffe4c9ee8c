#!/usr/bin/env bash
# What crates/bartizan/tests/deploy/applications.rs runs: the applications that have presets, and
# their clients.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(dokuwiki php-cli php-xml docker-registry skopeo rclone git)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi

# Compiling every module takes longer than the test.
pip install -q --no-compile 'jupyterlab==4.*'

tools=$PWD/target/tools
if [[ ! -x $tools/gitea/bin/gitea ]]; then
  micromamba create -q -y -p "$tools/gitea" -c conda-forge --no-deps gitea
fi
mkdir -p "$tools/bin"
ln -sf ../gitea/bin/gitea "$tools/bin/gitea"
