#!/usr/bin/env bash
# Chroma's own server, in its last npm build that runs on Debian 12's glibc.
. "$(dirname "$0")/../lib.sh"

npm_install chroma chromadb-js-bindings-linux-x64-gnu@1.0.5
