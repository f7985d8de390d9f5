#!/usr/bin/env bash
# Runs a command as scripts/standin.sh does, but with an interpreter of the kernels' machine code in
# place of their source. It is for tests: it is not a GPU. docs/machine-code.md describes it.
# usage: scripts/machine-code.sh sm_75|sm_80|sm_90 COMMAND...
#
# SASS_FATBIN names another fatbin than the committed one. SASS_TRACE=1 prints a line for each
# launch. SASS_NORACE=1 is faster, and does not look for races. SASS_NOCUBLAS=1 leaves out the
# stand-in for cuBLAS, so that our own kernels compute every product.
set -euo pipefail
if [ $# -lt 2 ] || [[ ! $1 =~ ^sm_(75|80|90)$ ]]; then
  echo "usage: scripts/machine-code.sh sm_75|sm_80|sm_90 COMMAND..." >&2
  exit 2
fi
arch=$1
shift
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

fatbin=$(realpath -e "${SASS_FATBIN:-$root/kernels/cuda/kernels.fatbin}")
standin=$root/kernels/cuda/testdata/standin
machine=$root/kernels/cuda/testdata/machine

build_driver() {
  standin_library libcuda.so.1 -I"$standin" -ftree-vectorize -mprefer-vector-width=512 -fno-math-errno -fno-semantic-interposition \
    "$standin/driver.cc" "$machine"/*.cc
}

build_cublas() { standin_library libcublas.so.12 "$standin/cublas.cpp"; }

disassemble() {
  cuobjdump -xelf ".$arch.cubin" "$fatbin" >/dev/null
  mv ./*."$arch".cubin kernels.cubin
  cuobjdump -sass kernels.cubin >kernels.sass
}

require_cuda_tools cuobjdump nvdisasm
libraries=$(build_once machine-code build_driver "$standin"/{driver.cc,standin.h} "$machine"/*.{h,cc} "$cuda_include/cuda.h")
if [ "${SASS_NOCUBLAS:-0}" = 0 ]; then
  libraries+=:$(build_once cublas build_cublas "$standin"/{cublas.cpp,standin.h})
fi
code=$(build_once "$arch" disassemble "$fatbin")
SASS_FOLDER=$code LD_LIBRARY_PATH=$libraries exec "$@"
