// plan.Round, and the rounding of a product's factors to its precision.
#pragma once
#include "common.cuh"

// plan.Precision.Round, on the bits of a float. dropped is the number of low bits that the format lacks.
__device__ inline unsigned round_bits(unsigned bits, int dropped) {
  unsigned unit = 1u << dropped;
  unsigned magnitude = bits & 0x7fffffffu;
  unsigned odd = bits >> dropped & 1;
  unsigned rounded = bits + (unit / 2 - 1) + odd;
  if (magnitude > 0x7f800000u) rounded = bits | 0x400000u;  // A NaN stays one.
  if (magnitude < 0x800000u) rounded = bits & 0x80000000u;  // A denormal number becomes zero.
  return rounded & ~(unit - 1);
}

// Rounds x[n] into out[n], with a thread for each value.
KERNEL(round_factors, unsigned* out, const unsigned* x, int n, int dropped) {
  long long i = global_index();
  if (i < n) out[i] = round_bits(x[i], dropped);
}

__device__ inline float round_value(float x, int dropped) { return __uint_as_float(round_bits(__float_as_uint(x), dropped)); }

// Rounds two values, and stores them as a pair of an array in the form that tensor cores read.
// A bf16 is the upper half of a float32, and a TF32 fills a whole one.
__device__ inline void store_rounded_pair(unsigned* array, unsigned pair, float first, float second, int dropped) {
  unsigned first_bits = round_bits(__float_as_uint(first), dropped);
  unsigned second_bits = round_bits(__float_as_uint(second), dropped);
  if (dropped == 16) {
    array[pair] = first_bits >> 16 | second_bits;
  } else {
    reinterpret_cast<uint2*>(array)[pair] = {first_bits, second_bits};
  }
}

// Rounds x[n] into that form, with a thread for each pair. out has room for a whole last pair.
KERNEL(round_for_tensor_cores, unsigned* out, const float* x, unsigned n, int dropped) {
  if (2 * global_index() >= n) return;
  unsigned pair = global_index();
  store_rounded_pair(out, pair, x[2 * pair], x[min(2 * pair + 1, n - 1)], dropped);
}
