#!/usr/bin/env bash
# What crates/bartizan/tests/outside_deploy.rs runs: real proxies, an ACME server, a mail server,
# WordPress with a browser, and Django with sqlmap.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(nginx caddy pebble curl chromium chromium-driver mariadb-server php-fpm php-gd php-mysql
  php-xml wordpress wordpress-theme-twentytwentythree python3-django sqlmap)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi

pip install -q aiosmtpd==1.4.6

tools=$PWD/target/tools
if [[ ! -x $tools/traefik/bin/traefik ]]; then
  micromamba create -q -y -p "$tools/traefik" -c conda-forge traefik
fi
mkdir -p "$tools/bin"
ln -sf ../traefik/bin/traefik "$tools/bin/traefik"
