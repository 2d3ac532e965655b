#!/usr/bin/env bash
# Debian's Prometheus and promtool, unpacked so that no service starts.
. "$(dirname "$0")/../lib.sh"

unpack() {
	mkdir -p "$TOOLS/prometheus"
	cd "$TOOLS/prometheus"
	local download=(apt-get -qq -o APT::Sandbox::User=root download prometheus)
	"${download[@]}" 2>/dev/null || { as_root apt-get -qq update && "${download[@]}"; }
	# Later releases ship promtool on its own.
	dpkg -c prometheus_*.deb | grep bin/promtool >/dev/null || apt-get -qq -o APT::Sandbox::User=root download promtool
	for package in *.deb; do dpkg -x "$package" . && rm "$package"; done
}

once prometheus debian unpack
