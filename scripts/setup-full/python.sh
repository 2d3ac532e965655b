#!/usr/bin/env bash
# Python with the official SDKs.
. "$(dirname "$0")/../lib.sh"

conda_install python python=3.12 openai anthropic mcp httpx h2 websockets aiohttp
