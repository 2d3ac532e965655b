#!/usr/bin/env bash
# A real, though old, ClickHouse server.
. "$(dirname "$0")/../lib.sh"

apt_install_server clickhouse-server
