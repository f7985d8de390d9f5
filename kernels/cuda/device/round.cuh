// plan.Round.
#pragma once
#include "common.cuh"

// plan.Precision.Round, on the bits of a float. dropped is the number of low bits that the format lacks.
__device__ inline unsigned round_bits(unsigned bits, int dropped) {
  unsigned unit = 1u << dropped;
  unsigned magnitude = bits & 0x7fffffffu;
  if (magnitude > 0x7f800000u) {
    bits |= 0x400000u;  // A NaN stays one.
  } else if (magnitude < 0x800000u) {
    bits &= 0x80000000u;  // A denormal number becomes zero.
  } else {
    unsigned odd = bits >> dropped & 1;
    bits += unit / 2 - 1 + odd;
  }
  return bits & ~(unit - 1);
}

// Rounds x[n] into out[n], with a thread for each value.
KERNEL(round_factors, unsigned* out, const unsigned* x, int n, int dropped) {
  long long i = global_index();
  if (i < n) out[i] = round_bits(x[i], dropped);
}
