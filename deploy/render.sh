#!/usr/bin/env bash
# Prints the manifest that the chart gives. Arguments, such as --set, go to Helm.
set -euo pipefail

echo "# Rendered from deploy/helm/agentopsd by \`make manifest\`. docs/kubernetes.md explains how to install it."
"${HELM:-helm}" template agentopsd "$(dirname "$0")/helm/agentopsd" --namespace agentopsd --set createNamespace=true "$@" |
	grep -vE '^(# Source: |$)'
