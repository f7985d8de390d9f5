// A team is the neighbouring threads that share one row of a matrix. Its size is a power of two,
// from one thread to a whole block, so that short rows waste no threads and long ones get many.
#pragma once
#include "map.cuh"

constexpr unsigned kWarpThreads = 32;
constexpr unsigned kBlockWarps = kThreads / kWarpThreads;
constexpr unsigned kEveryLane = 0xffffffffu;

// Shared memory with a place for each warp of the block.
__device__ inline float* warp_totals() {
  __shared__ float totals[kBlockWarps];
  return totals;
}

// Combines the values of the lanes of a warp whose numbers differ only in the bits from `lowest`
// up to, but not including, `end`. Both are powers of two. Each of those lanes gets the result.
template <float F(float, float)>
__device__ inline float combine_lanes(float value, unsigned lowest, unsigned end) {
#pragma unroll
  for (unsigned bit = 1; bit < kWarpThreads; bit *= 2) {
    if (bit >= lowest && bit < end) value = F(value, __shfl_xor_sync(kEveryLane, value, bit));
  }
  return value;
}

struct Team {
  unsigned size;

  // The number of this thread in its team.
  __device__ unsigned member() const { return threadIdx.x & (size - 1); }

  // The number of this team in the grid.
  __device__ long long number() const { return global_index() >> (31 - __clz(size)); }

  // Combines the members' values, and gives each the result. Every thread of the block must call it.
  template <float F(float, float)>
  __device__ float combine(float value) const {
    value = combine_lanes<F>(value, 1, size);
    if (size <= kWarpThreads) return value;

    unsigned warps = size / kWarpThreads;
    unsigned warp = threadIdx.x / kWarpThreads;
    if (threadIdx.x % kWarpThreads == 0) warp_totals()[warp] = value;
    __syncthreads();
    unsigned first_warp = warp & ~(warps - 1);
    value = warp_totals()[first_warp + (threadIdx.x & (warps - 1))];
    __syncthreads();
    return combine_lanes<F>(value, 1, warps);
  }

  __device__ float sum(float value) const { return combine<f_add>(value); }

  // Calls visit(col, count) for each of this member's quads in a row of that length. count is the
  // number of values from col to the end of the row.
  template <typename Visit>
  __device__ void for_each_quad(unsigned length, Visit visit) const {
#pragma unroll 1
    for (unsigned col = 4 * member(); col < length; col += 4 * size) visit(col, int(length - col));
  }
};

__device__ inline Team whole_block() { return {blockDim.x}; }

// The row that a team works on. The last block may have teams to spare, whose rows are empty.
struct TeamRow {
  unsigned number, first, length;
};

__device__ inline TeamRow row_of_team(Team team, int rows, int width) {
  if (team.number() >= rows) return {0, 0, 0};
  unsigned number = team.number();
  return {number, number * width, unsigned(width)};
}
