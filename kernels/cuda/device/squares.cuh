// plan.SumSquares.
#pragma once
#include "reduce.cuh"

// Each block of threads adds the squares of `length` values of x[n] into one value of out.
KERNEL(sum_squares, float* out, const float* x, long long n, int length) {
  __shared__ float shared[kThreads];
  long long first = (long long)blockIdx.x * length;
  float total = 0;
  for (long long i = first + threadIdx.x; i < first + length && i < n; i += blockDim.x) {
    total += x[i] * x[i];
  }
  total = block_reduce<f_add>(total, 1, shared);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}
