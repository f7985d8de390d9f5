#!/usr/bin/env bash
# Runs the conformance cases as machine code, with races checked, after testing the interpreter itself.
# usage: scripts/check-machine-code.sh [ARCH...]      The default is sm_75 sm_80 sm_90.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ $# = 0 ]; then set -- sm_75 sm_80 sm_90; fi

for arch in "$@"; do
  echo "-- $arch ($SECONDS s)"
  scripts/machine-code-test.sh "$arch"
  SASS_NORACE=0 scripts/machine-code.sh "$arch" go test -count=1 -tags gpu ./kernels/cuda -run '^TestConformance'
done
