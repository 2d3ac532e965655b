#!/usr/bin/env bash
. "$(dirname "$0")/../lib.sh"

conda_install lint 'golangci-lint=2.12'
