#!/usr/bin/env bash
# usage: full-tests.sh names|packages
# Lists the tests behind the build tag "full", so that the others need not run twice.
set -euo pipefail
files=$(grep -rlE --include='*_test.go' '^//go:build .*\bfull\b' .)
# shellcheck disable=SC2086 # The paths hold no spaces.
case $1 in
names) echo "^($(grep -hoP '^func \KTest\w+' $files | paste -sd'|'))\$" ;;
packages) dirname $files | sort -u ;;
esac
