// The CUDA kernels. scripts/fatbin.sh compiles them into ../kernels.fatbin, and the
// stand-in driver compiles the same files for the CPU, so they use only plain C++,
// shared memory and __syncthreads. They are built without contraction: only fmaf
// fuses. There are no atomics, so a result never depends on scheduling.
//
// Grids have one dimension, since the others stop at 65535. Go passes each
// argument in an 8-byte slot, of which an int or a float takes the low half.

#ifndef KERNEL
#define KERNEL(name, ...) extern "C" __global__ void __launch_bounds__(kThreads) name(__VA_ARGS__)
#endif

constexpr int kThreads = 256;  // the most in a block

__device__ inline long long global_index() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// plan.Args, as args.go lays them out. The batch's rows follow.
struct Args {
  float scale, l2, keep, rate, beta1, rest1, beta2, rest2, unbias, epsilon;
  unsigned noise[2];
};

#include "elementwise.cuh"
#include "matmul.cuh"
#include "images.cuh"
#include "reduce.cuh"
#include "training.cuh"
