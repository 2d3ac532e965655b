#!/usr/bin/env bash
# The clients that most end-to-end tests use.
. "$(dirname "$0")/../lib.sh"

apt_install curl git python3
npm_install node openai@7.83.0 @anthropic-ai/sdk@1.25.0 @modelcontextprotocol/sdk@1.32.3 ws@8
