#!/usr/bin/env bash
# Runs a command with the stand-in driver in place of NVIDIA's, and with `-tags gpu`
# ready to build. The stand-in is for tests: it is not a GPU.
# usage: scripts/standin.sh go test -tags gpu ./...
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

standin=$root/kernels/cuda/testdata/standin
device=$root/kernels/cuda/device

build_libraries() {
  write_kernel_source .
  standin_library libcuda.so.1 -I. -I"$device" "$standin"/*.cc
  standin_library libcublas.so.12 "$standin/cublas.cpp"
}

libraries=$(build_once standin build_libraries "$standin"/* "$device"/* "$cuda_include/cuda.h")
LD_LIBRARY_PATH=$libraries exec "$@"
