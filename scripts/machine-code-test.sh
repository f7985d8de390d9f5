#!/usr/bin/env bash
# Tests that scripts/machine-code.sh can fail. It must report each fault that is planted in
# kernels/cuda/testdata/machine/faults/faults.cu, and pass the kernels there that have none.
# usage: scripts/machine-code-test.sh sm_75|sm_80|sm_90
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"
arch=${1:?name an architecture, such as sm_90}
faults=$root/kernels/cuda/testdata/machine/faults

# The script runs itself again under the interpreter, with the faults as its fatbin.
if [ $# = 1 ]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  "$CUDA_HOME/bin/nvcc" -ccbin "$(command -v g++)" --fatbin -std=c++17 -O3 -fmad=false -Werror all-warnings \
    -gencode "arch=compute_${arch#sm_},code=$arch" -o "$work/faults.fatbin" "$faults/faults.cu"
  SASS_FATBIN=$work/faults.fatbin SASS_NORACE=0 SASS_TRACE=0 "$root/scripts/machine-code.sh" "$arch" "$0" "$arch" "$work"
  exit
fi
work=$2
g++ -std=c++17 -Wall -Werror -I"$cuda_include" -o "$work/run" "$faults/run.cc" "${LD_LIBRARY_PATH%%:*}/libcuda.so.1"

passed=0
failed=0

# expect STATUS PATTERN COMMAND... requires that exit status, and a line of output that matches.
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  if [ "$status" = "$1" ] && grep -Eq -- "$2" <<<"$output"; then
    passed=$((passed + 1))
  else
    failed=$((failed + 1))
    printf '%s: wanted status %s and "%s", but got status %s and:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
  fi
}

# finds KERNEL FAULT
finds() { expect 3 "^SASS: $2.*, in $1," "$work/run" "$1"; }

# gives KERNEL SUM
gives() { expect 0 "^sum $2\$" "$work/run" "$1"; }

finds misaligned_vector "misaligned address"
finds read_past_the_end "outside global memory"
finds write_past_the_end "outside global memory"
finds shared_overrun "outside shared memory"
finds shared_unwritten "a read of unwritten shared memory"
finds stack_overrun "outside the stack"
finds read_only_load_of_a_write "a read-only load of what this launch wrote"

finds barrier_of_one_warp "divergent barrier"
finds barrier_of_half_a_warp "divergent barrier"
finds no_barrier_before_reading "race: a read of another thread's write"
finds no_barrier_before_writing "race: a write over another thread's read"
finds warp_barrier_between_warps "race"
finds two_threads_write "race: two writes"
finds two_threads_write_a_half "race: two writes"
gives swap_between_warps 130560
gives swap_between_lanes 130560
gives neighbouring_halves 24512

finds two_blocks_write "race: two writes"
finds block_reads_another_blocks_write "race: a read of another thread's write"
finds block_writes_over_another_blocks_read "race: a write over another thread's read"
finds no_fence_after_writing "race: a read of another thread's write"
finds no_fence_before_reading "race: a read of another thread's write"
gives last_block_sums 26912
expect 0 "^sum " env SASS_NORACE=1 "$work/run" two_blocks_write

finds unknown_instruction "unknown instruction"
finds unknown_modifier "unknown modifier"
finds floating_point_atomic "unknown modifier"
expect 3 "an argument does not fit its parameter" "$work/run" shuffles 0x100000001

gives shuffles 102404
gives ten_multiply_adds 37760
expect 0 "^LAUNCH ten_multiply_adds +blocks +4 threads +64 warp_instr +[0-9]{3} .* ffma 80\$" env SASS_TRACE=1 "$work/run" ten_multiply_adds

expect 1 "^$arch: stack_overrun uses local memory" "$root/scripts/check-local-memory.sh" "$SASS_FATBIN"

echo "$arch: $passed passed, $failed failed"
[ "$failed" = 0 ]
