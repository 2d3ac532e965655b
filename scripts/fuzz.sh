#!/usr/bin/env bash
# Runs each fuzz target for the time given. Go saves what fails under testdata/fuzz, where it becomes a regression test.
cd "$(dirname "$0")/.." || exit
status=0
while IFS=: read -r file target; do
	echo "== $target"
	go test -vet=off -run '^$' -fuzz "^${target#func }\$" -fuzztime "$1" -fuzzminimizetime 100x "./${file%/*}" </dev/null || status=1
done < <(git grep -oE '^func Fuzz\w+' -- '*_test.go')
exit $status
