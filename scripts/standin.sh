#!/usr/bin/env bash
# Runs a command with the stand-in driver in place of NVIDIA's, and with `-tags gpu`
# ready to build. The stand-in is for tests: it is not a GPU.
# usage: scripts/standin.sh go test -tags gpu ./...
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

folder=$root/build/standin
mkdir -p "$folder"
write_kernel_source "$folder"
sources=$root/kernels/cuda/testdata/standin
library() {
  g++ -std=c++17 -O2 -march=native -ffp-contract=off -fcf-protection=none -fno-strict-aliasing \
    -Wall -Werror -Wno-unknown-pragmas -shared -fPIC \
    -I"$cuda_include" -I"$folder" -I"$root/kernels/cuda/device" -o "$folder/$1" "${@:2}"
}
library libcuda.so.1 "$sources"/*.cc
library libcublas.so.12 "$sources/cublas.cpp"
LD_LIBRARY_PATH=$folder exec "$@"
