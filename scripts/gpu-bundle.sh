#!/usr/bin/env bash
# Builds an archive that checks and times the CUDA path on a GPU host with no Go and no network.
# usage: scripts/gpu-bundle.sh [OUTPUT]
# On that host: tar xf gpu-bundle.tar.gz && gpu-bundle/check.sh
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

output=$(realpath -m "${1:-$root/build/gpu-bundle.tar.gz}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/gpu-bundle

cd "$root"
mkdir -p "$bundle/peers"
go build -tags gpu -ldflags=-s -o "$bundle/" ./cmd/trainer ./examples/gpt ./scripts/gpu-tool
go test -c -vet=off -tags gpu -ldflags=-s -o "$bundle/" ./kernels/cuda ./engine
"$bundle/gpu-tool" pack "$bundle" gpt engine.test cuda.test
cp -r engine/testdata LICENSE datasets/mnist/NOTICE scripts/gpu_libraries.py "$bundle/"
cp scripts/peers/{gpt_recipe,timing,torch_{clicks,gpt,gpu,resnet,setup,small}}.py "$bundle/peers/"
cp scripts/gpu-check.sh "$bundle/check.sh"
cp scripts/gpu-check-part.sh "$bundle/check-part.sh"
cp scripts/gpu_benchmark.py "$bundle/benchmark.py"
mkdir -p "$(dirname "$output")"
tar -C "$work" -czf "$output" gpu-bundle

mib=$((($(stat -c %s "$output") + 1048575) / 1048576))
echo "built $output, $mib MiB"
if [ "$mib" -ge 40 ]; then
  echo "the bundle must stay under 40 MiB" >&2
  exit 1
fi
