#!/usr/bin/env bash
# The real Alertmanager, for the tests of alert delivery.
. "$(dirname "$0")/../lib.sh"

apt_install_server prometheus-alertmanager
