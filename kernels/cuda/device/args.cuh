// The arguments that change from one run of a stage to the next. args.go sends them.
#pragma once
#include "common.cuh"

// plan.Args, as args.go lays them out. In a slot of a ring, the batch's rows may follow, as ints.
struct Args {
  float scale, l2, keep, rate;
  float beta1, one_minus_beta1;
  float beta2, one_minus_beta2;
  float unbias, epsilon;
  unsigned noise[2];
};

constexpr unsigned kArgsWords = sizeof(Args) / sizeof(int);

// Returns this run's slot of ring[slots, words], which is the host's memory. Each block has a cursor
// of its own, which goes round the ring as the host does. Every thread of the block must call this.
__device__ inline const volatile int* next_slot(const volatile int* ring, int* cursors, int words, int slots) {
  int slot = cursors[blockIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) cursors[blockIdx.x] = slot + 1 < slots ? slot + 1 : 0;
  return ring + (long long)slot * words;
}

// Copies the Args of a slot to the GPU's memory, where later kernels read them.
__device__ inline void copy_args(int* args, const volatile int* slot) {
  if (threadIdx.x < kArgsWords) args[threadIdx.x] = slot[threadIdx.x];
}

// This runs as one warp. A stage that starts with a gather does not need it.
KERNEL(fetch_args, int* args, const volatile int* ring, int* cursors, int words, int slots) {
  copy_args(args, next_slot(ring, cursors, words, slots));
}
