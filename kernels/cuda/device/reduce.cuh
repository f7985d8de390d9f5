// plan.Reduce. Both kernels cut the n values of each fold into `parts` parts of `span` values, of which
// the last may be shorter. If there are several parts, a second launch folds their results.
#pragma once
#include "team.cuh"

// Reduces x[outer, n] to out[outer, parts], which has `outputs` values. There is a team for each.
template <float F(float, float)>
__device__ inline void reduce_rows(float* out, const float* x, int outputs, int n, Divisor parts, int span, Team team,
                                   float scale, float identity) {
  bool has_output = team.number() < outputs;
  unsigned output = has_output ? team.number() : 0;
  Division place = divide(output, parts);
  int start = place.remainder * span;
  int length = has_output ? min(span, n - start) : 0;
  const float* first = x + (place.quotient * n + start);

  float total = identity;
  auto load = [&](unsigned i) { return load_quad(first + i, length - i, identity); };
  auto fold = [&](Quad values) { total = F(total, F(F(values[0], values[1]), F(values[2], values[3]))); };
  for_each_loaded(4 * team.member(), 4 * team.size, length, load, fold);
  total = team.combine<F>(total);
  if (has_output && team.member() == 0) out[output] = total * scale;
}

constexpr unsigned kMaxStripQuads = kWarpThreads;  // maxStripQuads in reduce.go

// Shared memory with a row of a strip for each warp of the block.
__device__ inline Quad* strip_totals() {
  __shared__ Quad totals[kBlockWarps * kMaxStripQuads];
  return totals;
}

// Reduces x[outer, n, inner] to out[outer, parts, inner]. The columns are cut into `strips` strips of
// strip_quads quads, which is a power of two. There is a block for each strip of each part. Its
// threads stand side by side across the strip, and take the part's rows in turn.
template <float F(float, float)>
__device__ inline void reduce_columns(float* out, const float* x, int n, int inner, Divisor parts, int span,
                                      Divisor strips, unsigned strip_quads, float scale, float identity) {
  Division block = divide(blockIdx.x, strips);
  Division part = divide(block.quotient, parts);
  unsigned strip_bits = 31 - __clz(strip_quads);
  unsigned quad_in_strip = threadIdx.x & (strip_quads - 1);
  unsigned strip_start = 4 * strip_quads * block.remainder;
  unsigned col = strip_start + 4 * quad_in_strip;
  int start = part.remainder * span;
  int rows = col < unsigned(inner) ? min(span, n - start) : 0;
  const float* first = x + ((part.quotient * n + start) * inner + col);

  Quad totals = repeated(identity);
  auto load = [&](unsigned row) { return load_quad(first + row * inner, inner - col); };
  auto fold = [&](Quad values) { totals = quad_of([&](int k) { return F(totals[k], values[k]); }); };
  for_each_loaded(threadIdx.x >> strip_bits, blockDim.x >> strip_bits, rows, load, fold);
  totals = quad_of([&](int k) { return combine_lanes<F>(totals[k], strip_quads, kWarpThreads); });

  // Each warp now has a total for each column of the strip, and one thread for each column folds those.
  if (threadIdx.x % kWarpThreads < strip_quads) {
    strip_totals()[threadIdx.x / kWarpThreads * strip_quads + quad_in_strip] = totals;
  }
  __syncthreads();
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < 4 * strip_quads && strip_start + i < unsigned(inner); i += blockDim.x) {
    float total = identity;
#pragma unroll
    for (unsigned warp = 0; warp < kBlockWarps; warp++) {
      if (warp * kWarpThreads < blockDim.x) total = F(total, strip_totals()[warp * strip_quads + i / 4][i % 4]);
    }
    out[block.quotient * inner + strip_start + i] = total * scale;
  }
}

#define REDUCE(name, identity)                                                                                      \
  KERNEL(reduce_rows_##name, float* out, const float* x, int outputs, int n, Divisor parts, int span,               \
         unsigned team_size, float scale) {                                                                         \
    reduce_rows<f_##name>(out, x, outputs, n, parts, span, Team{team_size}, scale, identity);                       \
  }                                                                                                                 \
  KERNEL(reduce_columns_##name, float* out, const float* x, int n, int inner, Divisor parts, int span,              \
         Divisor strips, unsigned strip_quads, float scale) {                                                       \
    reduce_columns<f_##name>(out, x, n, inner, parts, span, strips, strip_quads, scale, identity);                  \
  }

REDUCE(add, 0.0f)
REDUCE(max, -INFINITY)
