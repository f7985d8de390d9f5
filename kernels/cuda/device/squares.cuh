// plan.SumSquares.
#pragma once
#include "team.cuh"

// Each block of threads adds the squares of `length` values of x[n] into one value of out.
KERNEL(sum_squares, float* out, const float* x, long long n, long long length) {
  long long first = blockIdx.x * length;
  int count = min(length, n - first);
  float total = 0;
  auto load = [&](unsigned i) { return load_quad(x + first + i, count - i); };
  auto add = [&](Quad values) { total += quad_sum(4, [&](int k) { return values[k] * values[k]; }); };
  for_each_loaded(4 * threadIdx.x, 4 * blockDim.x, count, load, add);
  total = whole_block().sum(total);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}
