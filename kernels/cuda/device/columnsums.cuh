// The sums of a matrix's columns, which are the gradient of a dense layer's bias. They have
// blocks of their own, either in a product's launch or in one to themselves.
#pragma once
#include "product.cuh"

constexpr unsigned kSummedColumns = 32;  // by one block

// sums[sum_cols] = sum_scale x the sum of the rows of summed[sum_rows, sum_cols].
#define COLUMN_SUMS_PARAMS float *sums, const float *summed, unsigned sum_rows, unsigned sum_cols, float sum_scale
#define COLUMN_SUMS_ARGS sums, summed, sum_rows, sum_cols, sum_scale

// The work of one block. Its warps take turns at the rows. shared has a place for each thread.
__device__ inline void sum_columns(unsigned block, float* shared, COLUMN_SUMS_PARAMS) {
  constexpr unsigned kWarps = kProductThreads / kSummedColumns;
  constexpr unsigned kInFlight = 8;  // loads
  unsigned col = block * kSummedColumns + threadIdx.x % kSummedColumns;
  const float* column = kept_whole(summed + col);
  float total = 0;
#pragma unroll 1
  for (unsigned first = threadIdx.x / kSummedColumns; first < sum_rows && col < sum_cols; first += kWarps * kInFlight) {
    float values[kInFlight];
#pragma unroll
    for (unsigned i = 0; i < kInFlight; i++) values[i] = __ldg(column + min(first + i * kWarps, sum_rows - 1) * sum_cols);
#pragma unroll
    for (unsigned i = 0; i < kInFlight; i++) {
      if (first + i * kWarps < sum_rows) total += values[i];
    }
  }
  shared[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x >= kSummedColumns || col >= sum_cols) return;
#pragma unroll
  for (unsigned warp = 1; warp < kWarps; warp++) total += shared[warp * kSummedColumns + threadIdx.x];
  sums[col] = total * sum_scale;
}

KERNEL(column_sums, COLUMN_SUMS_PARAMS) {
  __shared__ float shared[kProductThreads];
  sum_columns(blockIdx.x, shared, COLUMN_SUMS_ARGS);
}
