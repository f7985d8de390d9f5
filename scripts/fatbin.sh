#!/usr/bin/env bash
# Compiles the CUDA kernels into the fatbin that the GPU build embeds.
# usage: scripts/fatbin.sh [OUTPUT [ARCH...]]
#
# The committed one comes from nvcc 12.9.86, whose output is reproducible and loads on
# drivers for CUDA 12 and 13. The PTX serves GPUs newer than the listed ones.
#
# While you work on a kernel, it is quicker to name one architecture, such as sm_90.
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"

output=$(realpath -m "${1:-$root/kernels/cuda/kernels.fatbin}")
architectures=(compute_75 sm_75 sm_80 sm_90 sm_100 sm_120)
if [ $# -gt 1 ]; then architectures=("${@:2}"); fi
targets=()
for arch in "${architectures[@]}"; do
  targets+=(-gencode "arch=compute_${arch#*_},code=$arch")
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
write_kernel_source "$work"
cd "$work"
"$CUDA_HOME/bin/nvcc" -ccbin "$(command -v g++)" --fatbin --threads 0 -std=c++17 -O3 -fmad=false -Werror all-warnings \
  -Xfatbin -compress-all -I"$root/kernels/cuda/device" "${targets[@]}" -o "$output" kernels.cu
