#!/usr/bin/env bash
# Tests the interpreter, and then runs the conformance cases as machine code, with races checked.
# It also fails if they leave a kernel out.
# usage: scripts/check-machine-code.sh [ARCH...]      The default is sm_75 sm_80 sm_90.
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"
require_cuda_tools cuobjdump
if [ $# = 0 ]; then set -- sm_75 sm_80 sm_90; fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The tests of cuBLAS reach the kernels that prepare its operands.
tests='^TestConformance$|RandomConvolutions|ThroughCuBLAS'
go test -C "$root" -c -tags gpu -o "$work/cuda.test" ./kernels/cuda
cuobjdump -res-usage "${SASS_FATBIN:-$root/kernels/cuda/kernels.fatbin}" | sed -n 's/^ *Function \(.*\):$/\1/p' | sort -u >"$work/kernels"

for arch in "$@"; do
  echo "-- $arch ($SECONDS s)"
  "$root/scripts/machine-code-test.sh" "$arch"
  SASS_TRACE=1 SASS_NORACE=0 "$root/scripts/machine-code.sh" "$arch" "$work/cuda.test" -test.run "$tests" 2>&1 |
    tee "$work/trace" | grep -v '^LAUNCH '
  awk '$1 == "LAUNCH" { print $2 }' "$work/trace" | sort -u >"$work/launched"
  if ! diff "$work/kernels" "$work/launched"; then
    echo "no test launched the kernels that are marked with <" >&2
    exit 1
  fi
  echo "$arch: all $(wc -l <"$work/kernels") kernels ran"
done
