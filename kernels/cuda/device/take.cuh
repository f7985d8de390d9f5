// plan.Take and plan.TakeGrad.
#pragma once
#include "quad.cuh"

// out[count, width] = table[rows, width] at ids[count], with a thread for each quad of out.
KERNEL(take, float* out, const float* table, const int* ids, int quads, Divisor row_quads, int rows, int width) {
  if (global_index() >= quads) return;
  auto [row, col] = place_of_quad(global_index(), row_quads);
  int id = ids[row];
  Quad values = id >= 0 && id < rows ? load_quad(table + (id * width + col), width - col) : repeated(NAN);
  store_quad(out + (row * width + col), width - col, values);
}

// The gradient needs the terms of each row in order, without atomics. So the four kernels below
// sort runs of the ids, merge the runs, find where each row's ids start, and sum.

// A key has an id in its high half and the id's index in its low half, so no two are equal.
// A negative id sorts after every row, as one that is too large does.
using TakeKey = unsigned long long;

__device__ inline TakeKey take_key(unsigned id, unsigned index) { return TakeKey(id) << 32 | index; }

// The number of values in sorted[n] that are below key.
__device__ inline int count_below(const TakeKey* sorted, int n, TakeKey key) {
  int low = 0, high = n;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

constexpr unsigned kSortedRun = 1024;  // sortedRun in take.go

// Makes keys[count] from ids[count]. Each block sorts a run of them in shared memory, by Batcher's
// bitonic sort. run is a power of two, and at most kSortedRun.
KERNEL(take_grad_sort, TakeKey* keys, const int* ids, unsigned count, unsigned run) {
  __shared__ TakeKey sorted[kSortedRun];
  unsigned first = blockIdx.x * run;
  for (unsigned i = threadIdx.x; i < run; i += blockDim.x) {
    sorted[i] = first + i < count ? take_key(ids[first + i], first + i) : ~TakeKey(0);
  }
  __syncthreads();
  for (unsigned length = 2; length <= run; length *= 2) {
    for (unsigned gap = length / 2; gap > 0; gap /= 2) {
#pragma unroll 1
      for (unsigned pair = threadIdx.x; pair < run / 2; pair += blockDim.x) {
        unsigned low = 2 * pair - (pair & (gap - 1));
        TakeKey a = sorted[low];
        TakeKey b = sorted[low + gap];
        bool ascending = (low & length) == 0;
        if ((a > b) == ascending) {
          sorted[low] = b;
          sorted[low + gap] = a;
        }
      }
      __syncthreads();
    }
  }
  for (unsigned i = threadIdx.x; i < run && first + i < count; i += blockDim.x) keys[first + i] = sorted[i];
}

// keys[count] is made of sorted runs, whose length is a power of two. This merges each pair of runs
// into merged[count]. A key's thread finds its place by counting the smaller keys of the other run.
KERNEL(take_grad_merge, TakeKey* merged, const TakeKey* keys, unsigned count, unsigned run) {
  if (global_index() >= count) return;
  unsigned i = global_index();
  unsigned start = i & ~(2 * run - 1);
  unsigned middle = min(start + run, count);
  unsigned end = min(middle + run, count);
  bool in_first_run = i < middle;
  unsigned other_start = in_first_run ? middle : start;
  unsigned other_length = in_first_run ? end - middle : run;
  TakeKey key = keys[i];
  merged[(in_first_run ? i : i - run) + count_below(keys + other_start, other_length, key)] = key;
}

// Fills starts[rows + 1], with a thread for each value. A row's keys are then those of
// sorted[count] from starts[row] up to starts[row + 1].
KERNEL(take_grad_starts, int* starts, const TakeKey* sorted, int count, int rows) {
  long long row = global_index();
  if (row <= rows) starts[row] = count_below(sorted, count, take_key(row, 0));
}

// out[rows, width] from grad[count, width], with a thread for each quad of out. A common id has many
// terms, which must be added in order, so many are loaded at once.
KERNEL(take_grad_sum, float* out, const float* grad, const TakeKey* sorted, const int* starts, int quads,
       Divisor row_quads, int width) {
  if (global_index() >= quads) return;
  QuadPlace place = place_of_quad(global_index(), row_quads);
  int count = width - place.col;
  unsigned end = starts[place.row + 1];
  constexpr int kInFlight = 8;
  Quad sums = repeated(0.0f);
#pragma unroll 1
  for (unsigned first = starts[place.row]; first < end; first += kInFlight) {
    unsigned indexes[kInFlight];  // These are the low halves of the keys.
#pragma unroll
    for (int j = 0; j < kInFlight; j++) indexes[j] = sorted[min(first + j, end - 1)];
    Quad terms[kInFlight];
#pragma unroll
    for (int j = 0; j < kInFlight; j++) {
      terms[j] = load_quad(grad + (indexes[j] * width + place.col), first + j < end ? count : 0);
    }
    // Adding the zeros of a quad that was not loaded changes nothing, since a sum is never -0.
#pragma unroll
    for (int j = 0; j < kInFlight; j++) sums = quad_of([&](int k) { return sums[k] + terms[j][k]; });
  }
  store_quad(out + (place.row * width + place.col), count, sums);
}
