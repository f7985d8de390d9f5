#!/usr/bin/env bash
# The check.sh of the GPU bundle. STEPS shortens the training run, which then is not scored.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
ps=
trap 'rm -rf "$work"; [ -z "$ps" ] || kill "$ps"' EXIT

if command -v nvidia-smi >/dev/null; then nvidia-smi; fi

echo "== every kernel against the reference"
./cuda.test
echo "== golden vectors and the engine"
./engine.test

echo "== a ps and a GPU worker"
./trainer --job ps --cuda -1 &
ps=$!
./trainer --job worker --index 0 --cuda 0 --steps "${STEPS:-1000}" --save "$work/cluster" --report "$work/report"
wait "$ps"
ps=
field() { sed -n "s/^  \"$1\": \"\?\([^\"]*[^\",]\)\"\?,\?$/\1/p" "$work/report"; }
if [ -z "${STEPS:-}" ]; then
  awk -v a="$(field test_accuracy)" 'BEGIN { if (a < 0.855 || a > 0.901) { print "accuracy " a " is out of range"; exit 1 } }'
fi

echo "== the same job in one process must give the same bits"
./trainer --cuda 0 --steps "${STEPS:-1000}" --save "$work/alone"
cmp "$work/cluster" "$work/alone"

sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer || true)
if [ -z "$sanitizer" ] || [[ $(field device) == *stand-in* ]]; then
  echo "== compute-sanitizer was not run"
else
  for tool in memcheck racecheck synccheck; do
    echo "== compute-sanitizer $tool"
    "$sanitizer" --tool "$tool" --error-exitcode 1 ./cuda.test -test.run '^TestConformance$'
  done
fi
echo "passed on $(field device)"
