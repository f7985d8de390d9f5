#!/usr/bin/env bash
# Builds a program with CUDA support. It needs gcc and the toolkit's headers, but no GPU.
# usage: scripts/build-gpu.sh [OUTPUT [PACKAGE]]
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

output=$(realpath -m "${1:-$root/build/trainer}")
if [ $# -lt 2 ]; then cd "$root"; fi
go build -tags gpu -ldflags=-s -o "$output" "${2:-./cmd/trainer}"
echo "built $output"
