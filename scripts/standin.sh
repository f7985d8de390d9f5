#!/usr/bin/env bash
# Runs a command with the stand-in driver in place of NVIDIA's, and with `-tags gpu`
# ready to build. The stand-in is for tests: it is not a GPU.
# usage: scripts/standin.sh go test -tags gpu ./...
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

standin=$root/kernels/cuda/testdata/standin
device=$root/kernels/cuda/device

# The kernels take longest to compile, and are the same for every version of CUDA.
build_kernels() {
  write_kernel_source .
  standin_library kernels.o -c -I. -I"$device" "$standin/kernels.cc"
}

build_libraries() {
  standin_library libcuda.so.1 "$standin/driver.cc" "$kernels/kernels.o"
  standin_library libcublas.so.12 "$standin/cublas.cpp"
}

kernels=$(build_once kernels build_kernels "$standin"/{kernels.cc,*.h} "$device"/*)
libraries=$(build_once standin build_libraries "$standin"/* "$device"/* "$cuda_include/cuda.h")
LD_LIBRARY_PATH=$libraries exec "$@"
