#!/usr/bin/env bash
# The check-part.sh of the GPU bundle: one part of the check. check.sh runs it, and sets LOGS,
# PROGRAMS for those that it has unpacked, and WORK for the files that parts share.
# Exit status 77 means skipped, and the last line says why.
# usage: check-part.sh PART
set -euo pipefail
cd "$(dirname "$0")"
steps=${STEPS:-1000}
cuda_test=$PROGRAMS/cuda.test
engine_test=$PROGRAMS/engine.test
# These tests of the engine compare its steps with PyTorch's recorded results.
golden_tests='Golden|MatchPyTorch'

skip() {
  echo "$1"
  exit 77
}

# run_tests PROGRAM TEST... gives each Go test a process. A crash or a kernel's fault
# would otherwise take all the later tests with it.
run_tests() {
  local program=$1 name status=0
  shift
  if [ $# -eq 0 ]; then
    echo "$program listed no tests"
    return 1
  fi
  for name in "$@"; do
    if ! "$program" -test.v -test.run "^$name\$"; then
      echo "$name did not pass"
      status=1
    fi
  done
  return "$status"
}

list_tests() { "$1" -test.list '^(Test|Example|Fuzz)'; }

check_device() {
  ./trainer --version
  uname -srm
  getconf GNU_LIBC_VERSION || true
  env | grep -E '^(CUDA_|CUBLAS_|NVIDIA_TF32_OVERRIDE=|LD_)' || true
  run_tests "$cuda_test" TestTheDeviceOpens
}

check_nvidia_smi() {
  command -v nvidia-smi >/dev/null || skip "nvidia-smi is not on the PATH"
  nvidia-smi
  nvidia-smi -q
}

check_kernels() {
  mapfile -t names < <(list_tests "$cuda_test" | grep -v CuBLAS)
  run_tests "$cuda_test" "${names[@]}"
}

check_cublas() {
  mapfile -t names < <(list_tests "$cuda_test" | grep CuBLAS)
  run_tests "$cuda_test" "${names[@]}" | tee "$WORK/cublas"
  if ! grep -q '^--- PASS: TestProductsThroughCuBLAS' "$WORK/cublas"; then
    skip "no cuBLAS that this driver can run was found; add its folder to LD_LIBRARY_PATH, or set PYTHON"
  fi
}

check_golden() {
  mapfile -t names < <(list_tests "$engine_test" | grep -E "$golden_tests")
  touch "$WORK/golden"
  run_tests "$engine_test" "${names[@]}"
}

check_engine() {
  local done_already='^$'
  if [ -f "$WORK/golden" ]; then done_already=$golden_tests; fi
  mapfile -t names < <(list_tests "$engine_test" | grep -Ev "$done_already")
  run_tests "$engine_test" "${names[@]}"
}

check_cluster() {
  local hosts=(--ps-hosts "127.0.0.1:${PORT:-22333}") ps
  ./trainer "${hosts[@]}" --job ps --cuda -1 &
  ps=$!
  if ! ./trainer "${hosts[@]}" --job worker --index 0 --cuda 0 --steps "$steps" --save "$WORK/cluster" --report "$WORK/report"; then
    kill "$ps" # it would wait for another worker
    wait "$ps" || true
    return 1
  fi
  wait "$ps"
  cat "$WORK/report"
}

check_accuracy() {
  [ -z "${STEPS:-}" ] || skip "STEPS is set, and only the full run has a known accuracy"
  [ -f "$WORK/report" ] || skip "it needs the part cluster to pass"
  local accuracy
  accuracy=$(sed -n 's/^  "test_accuracy": \([0-9.]*\).*/\1/p' "$WORK/report")
  echo "the accuracy is $accuracy, and must be from 0.855 to 0.901"
  awk -v accuracy="$accuracy" 'BEGIN { exit !(accuracy >= 0.855 && accuracy <= 0.901) }'
}

# The cluster's job must give the same bits in one process.
check_same_bits() {
  ./trainer --cuda 0 --steps "$steps" --save "$WORK/alone"
  [ -f "$WORK/cluster" ] || skip "one process trained, but comparing its weights needs the part cluster to pass"
  cmp "$WORK/cluster" "$WORK/alone"
}

check_benchmark() {
  # Its data goes into WORK, which is removed even if this part is stopped.
  TMPDIR=$WORK ./gpu-tool benchmark --gpt "$PROGRAMS/gpt" --python "${PYTHON:-python3}"
}

# sanitize TOOL checks each kernel launched alone, and then whole steps replayed as graphs.
sanitize() {
  local status=0
  PATH=$PATH:/usr/local/cuda/bin
  command -v compute-sanitizer || skip "compute-sanitizer is neither on the PATH nor in /usr/local/cuda/bin"
  if grep -q 'device: .*stand-in' "$LOGS/device.log"; then skip "compute-sanitizer cannot run on the stand-in driver"; fi
  local sanitizer=(compute-sanitizer --tool "$1" --error-exitcode 1)
  "${sanitizer[@]}" "$cuda_test" -test.v -test.run '^TestConformance$' || status=1
  "${sanitizer[@]}" "$cuda_test" -test.v -test.run '^TestEveryReplayGetsItsOwnArguments$' || status=1
  "${sanitizer[@]}" "$engine_test" -test.v -test.run 'Golden/cuda' || status=1
  # The other tools would only be checking NVIDIA's kernels. This one checks the operands that we give them.
  if [ "$1" = memcheck ]; then
    "${sanitizer[@]}" "$cuda_test" -test.v -test.run '^TestOnlyLargeProductsGoToCuBLASAndTheyReplay$' || status=1
  fi
  return "$status"
}

case $1 in
  device) check_device ;;
  nvidia-smi) check_nvidia_smi ;;
  doctor) ./trainer doctor --cuda 0 ;;
  kernels) check_kernels ;;
  cublas) check_cublas ;;
  golden) check_golden ;;
  engine) check_engine ;;
  cluster) check_cluster ;;
  accuracy) check_accuracy ;;
  same-bits) check_same_bits ;;
  benchmark) check_benchmark ;;
  memcheck | racecheck | synccheck) sanitize "$1" ;;
  *)
    echo "there is no part named $1"
    exit 2
    ;;
esac
