#!/usr/bin/env bash
# usage: provision.sh CHECKOUT
# Builds the checkout's last commit in ~/agentopsd on Debian, and runs the demo.
set -euo pipefail

sudo apt-get -qq update
sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends ca-certificates git golang-go make python3

# A clone has the modes and line ends that a Windows checkout loses.
git config --global --replace-all safe.directory '*'
if [[ -d ~/agentopsd ]]; then git -C ~/agentopsd pull -q; else git clone -q "$1" ~/agentopsd; fi
cd ~/agentopsd

go env -w GOTOOLCHAIN=auto # Debian's Go fetches the release that go.mod asks for.
sudo make demo
