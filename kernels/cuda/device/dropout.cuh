// plan.Dropout.
#pragma once
#include "args.cuh"
#include "quad.cuh"

// The finaliser of MurmurHash3, as in package plan.
__device__ inline unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

// out[n] from x[n], with a thread for each quad. The keys are those of plan.Dropout.Mask, and
// the test is plan.Mask.Keeps.
KERNEL(dropout, float* out, const float* x, int n, const Args* args, unsigned site, unsigned threshold, float scale) {
  if (4 * global_index() >= n) return;
  unsigned first = 4 * global_index();
  Quad values = load_quad(x + first, n - first);
  unsigned key0 = scramble(args->noise[0] ^ scramble(site + 1));
  unsigned key1 = scramble(args->noise[1] + scramble(site + 1));
  Quad results = quad_of([&](int k) {
    bool keep = scramble(scramble(first + k + key0) ^ key1) >> 8 >= threshold;
    return keep ? values[k] * scale : 0.0f;
  });
  store_quad(out + first, n - first, results);
}
