#!/usr/bin/env bash
# Runs a command with the stand-in driver in place of NVIDIA's, and with `-tags gpu`
# ready to build. The stand-in is for tests: it is not a GPU.
# usage: scripts/standin.sh go test -tags gpu ./...
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

folder=$root/build/standin
mkdir -p "$folder"
g++ -std=c++17 -O2 -march=native -ffp-contract=off -fcf-protection=none -Wall -Werror -Wno-unknown-pragmas \
  -shared -fPIC -I"$cuda_include" -I"$root/kernels/cuda/device" \
  -o "$folder/libcuda.so.1" "$root"/kernels/cuda/testdata/standin/*.cc
LD_LIBRARY_PATH=$folder exec "$@"
