#!/usr/bin/env bash
# Tests the GPU build on the stand-in driver: its clusters, and beside them the bundle's whole check.
# usage: PYTHON=ONE_WITH_PYTORCH scripts/standin.sh scripts/gpu-rehearsal.sh
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT

# The bundle comes first, so that the packages which both need are compiled once.
scripts/gpu-bundle.sh "$work/bundle.tar.gz"
# When it is killed, timeout also ends every process that the tests have started.
timeout 20m go test -tags gpu ./dist/internal/e2e ./dist/session/internal/e2e -run '^TestGPU' >"$work/clusters.log" 2>&1 &
clusters=$!

scripts/gpu-check-test.sh
tar -C "$work" -xf "$work/bundle.tar.gz"
# The stand-in is far slower than a card, so it does not get a card's limits.
STEPS=20 PART_SECONDS=900 LOGS=$work/logs "$work/gpu-bundle/check.sh"
grep -F 'This is no GPU' "$work/logs/report.md"
grep -F '| gpt, bf16 | ran | ran |' "$work/logs/report.md"

status=0
wait "$clusters" || status=$?
cat "$work/clusters.log"
exit "$status"
