#!/usr/bin/env bash
# A real, though old, ClickHouse server, and ZooKeeper for the replicated table.
. "$(dirname "$0")/../lib.sh"

apt_install clickhouse-server libzookeeper-java
command -v java >/dev/null || apt_install default-jre-headless
