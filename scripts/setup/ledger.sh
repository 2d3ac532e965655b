#!/usr/bin/env bash
# Redis, the ClickHouse engine and a browser, for the ledger, quotas and page.
. "$(dirname "$0")/../lib.sh"

apt_install_server redis-server
apt_install chromium fonts-dejavu-core
npm_install chdb chdb@3.4.0
npm_install browser playwright-core@1.64.1
