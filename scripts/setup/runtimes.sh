#!/usr/bin/env bash
# Bun, a client of GnuTLS, a TLS server, and compilers for glibc and musl.
. "$(dirname "$0")/../lib.sh"
. "$(dirname "$0")/../lib-runtimes.sh"

apt_install python3-pycurl gcc libc6-dev libssl-dev musl-tools
apt_install_server nginx
bun_install 1.5.0
