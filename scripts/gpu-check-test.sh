#!/usr/bin/env bash
# Tests how the GPU bundle's check.sh deals with parts that fail, hang or cannot run.
# Small scripts take the place of the bundle's programs, so it needs no GPU and no CUDA.
# usage: [PYTHON=python3] scripts/gpu-check-test.sh
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mkdir bin
cp "$scripts/gpu-check.sh" check.sh
cp "$scripts/gpu-check-part.sh" check-part.sh
cp "$scripts/gpu_libraries.py" .

# It acts as a Go test program. The test named by FAIL fails, and the one named by HANG never ends.
cat >cuda.test <<'END'
#!/usr/bin/env bash
if [ "${1:-}" = -test.list ]; then
  printf '%s\n' TestFirst TestGolden TestProductsThroughCuBLAS TestLast
  exit
fi
name=${3//[^A-Za-z]/}
echo "    device_test.go:1: device: ${DEVICE:-a script}"
if [ "$name" = "${HANG:-}" ]; then
  exec sleep infinity
elif [ "$name" = "${FAIL:-}" ]; then
  echo "--- FAIL: $name (0.00s)"
  exit 1
elif [[ $name == *CuBLAS && $LD_LIBRARY_PATH != *wheels/nvidia/cublas/lib* ]]; then
  echo "--- SKIP: $name (0.00s)"
else
  echo "--- PASS: $name (0.00s)"
fi
END
cp cuda.test engine.test

# With FAIL=worker the worker fails, and the ps waits for ever.
cat >trainer <<'END'
#!/usr/bin/env bash
if [ "${FAIL:-}" = worker ]; then
  case $* in
    *"--job ps"*) exec sleep infinity ;;
    *"--job worker"*) exit 1 ;;
  esac
fi
while [ $# -gt 0 ]; do
  case $1 in
    --save) echo weights >"$2" ;;
    --report) echo "  \"test_accuracy\": ${ACCURACY:-0.88}," >"$2" ;;
  esac
  shift
done
END
printf '#!/bin/sh\necho "$@"\n' | tee gpu-tool bin/compute-sanitizer >bin/nvidia-smi
chmod +x gpu-tool cuda.test engine.test trainer bin/*
mkdir -p wheels/nvidia/cublas/lib
touch wheels/nvidia/cublas/lib/libcublas.so.12

# check STATUS [NAME=VALUE...] ./check.sh [PART...] runs the check, which must exit with that status.
check() {
  local want=$1 status=0
  shift
  rm -rf logs
  env PATH="$work/bin:$PATH" PYTHONPATH="$work/wheels" LD_LIBRARY_PATH= STEPS= LOGS=logs "$@" >output 2>&1 || status=$?
  if [ "$status" != "$want" ]; then
    cat output
    echo "$*: the exit status is $status, not $want" >&2
    exit 1
  fi
}

# has FILE PATTERN
has() {
  if ! grep -Eq -- "$2" "$1"; then
    cat output
    echo "no line of $1 matches $2" >&2
    exit 1
  fi
}

echo "a failure stops neither the later tests nor the later parts, and the logs are kept"
check 1 FAIL=TestFirst ./check.sh
has output '^passed +synccheck$'
has logs/kernels.log '^--- PASS: TestLast'
has logs/summary.txt '^ +failed TestFirst$'
has logs/summary.txt '^FAILED on a script: kernels engine$'
has logs/report.md '^ +--- FAIL: TestFirst'
has logs/report.md '^benchmark --gpt'
has logs/report.md '^ +FAILED on a script: kernels engine$'

echo "the cuBLAS of PyTorch's wheels is found, and the sanitizer covers graphs"
check 0 ./check.sh
has output '^passed on a script$'
has logs/cublas.log '^--- PASS: TestProductsThroughCuBLAS'
has logs/racecheck.log 'TestEveryReplay'

echo "what was skipped is named, with the reason"
check 0 PYTHON=false STEPS=5 ./check.sh
has output '^skipped +cublas: no cuBLAS'
has output '^ +skipped TestProductsThroughCuBLAS$'
has output '^passed on a script; skipped: cublas accuracy$'

echo "a worker that fails does not leave its ps waiting"
check 1 FAIL=worker ./check.sh
has output '^FAILED on a script: cluster; skipped: accuracy same-bits$'

echo "a low accuracy fails"
check 1 ACCURACY=0.5 ./check.sh
has output '^FAILED on a script: accuracy$'

echo "a part that hangs is stopped"
check 1 HANG=TestLast PART_SECONDS=1 ./check.sh kernels doctor
has output '^FAILED +kernels: it did not end in 1 s'
has output '^skipped +synccheck: it was not asked for$'

echo "a part that hangs takes only its share of the total"
check 1 HANG=TestProductsThroughCuBLAS TOTAL_SECONDS=12 ./check.sh cublas cluster
has output '^UNDONE +cublas: it did not end in 3 s'
has output '^passed +cluster$'
has output '^INCOMPLETE on a script; out of time: cublas;'

echo "no part starts after the total, and the report is still written"
check 1 HANG=TestTheDeviceOpens TOTAL_SECONDS=1 ./check.sh
has logs/report.md '^ +UNDONE +engine: no time was left'

echo "the engine's part has the golden tests if it runs alone, and a stand-in is called no GPU"
check 0 "DEVICE=stand-in 0, not a GPU" ./check.sh engine
has logs/engine.log '^--- PASS: TestGolden'
has logs/report.md 'This is no GPU'

echo "an unknown part is refused"
check 2 ./check.sh kernel
has output 'no part named kernel'
