// What every CUDA kernel shares.
//
// scripts/fatbin.sh compiles all the .cuh files of this folder into ../kernels.fatbin. The
// stand-in driver compiles the same files for the CPU, so they use only plain C++ and what its
// intrinsics.h defines. They are built without contraction: only fmaf fuses a
// multiplication with an addition. There are no atomics, so a result never depends on scheduling.
//
// Grids have one dimension, since the others stop at 65535. No tensor has 2^31 values, so an
// int can index any. Go passes each argument in an 8-byte slot, of which an int or a float
// takes the low half. An absent buffer is a null pointer.
#pragma once

constexpr int kThreads = 256;  // the most in a block

#ifndef KERNEL  // the stand-in has its own
#define KERNEL(name, ...) extern "C" __global__ void __launch_bounds__(kThreads) name(__VA_ARGS__)
#endif

// A kernel whose blocks have that many threads, and of which a multiprocessor should hold that many
// blocks. That settles how many registers a thread may have. Left to itself, the compiler aims
// for a round number of them, and may keep values in local memory to get there.
#ifdef __CUDACC__
#define SIZED_KERNEL(threads, blocks, name, ...) extern "C" __global__ void __launch_bounds__(threads, blocks) name(__VA_ARGS__)
#else
#define SIZED_KERNEL(threads, blocks, ...) KERNEL(__VA_ARGS__)
#endif

// The number of this thread in the whole grid.
__device__ inline long long global_index() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// The larger of two values. Unlike fmaxf, this keeps a NaN.
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }
