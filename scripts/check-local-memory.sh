#!/usr/bin/env bash
# Fails if a kernel uses local memory on any architecture. Local memory holds a thread's stack,
# its spilled registers and its arrays with computed indices, and is as slow as global memory.
# usage: scripts/check-local-memory.sh [FATBIN]
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"
require_cuda_tools cuobjdump

cuobjdump -res-usage "${1:-$root/kernels/cuda/kernels.fatbin}" | awk '
  $1 == "arch" { arch = $3 }
  $1 == "Function" { kernel = substr($2, 1, length($2) - 1) }
  $1 ~ /^REG:/ {
    checked++
    if (!/ STACK:0 / || !/ LOCAL:0 /) {
      print arch ": " kernel " uses local memory:" $0
      faulty++
    }
  }
  END {
    printf "%d of %d compiled kernels use local memory\n", faulty, checked
    exit faulty > 0 || checked == 0
  }'
