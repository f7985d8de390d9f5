// Division by a number that is known when a model is loaded. A GPU has no instruction for
// dividing integers, so the host prepares a multiplication that takes its place.
#pragma once
#include "common.cuh"

// divisorOf in divisor.go makes one.
struct Divisor {
  unsigned value, multiplier;
};

struct Division {
  unsigned quotient, remainder;
};

// n must be below 2^31.
__device__ inline Division divide(unsigned n, Divisor divisor) {
  unsigned shift = 32 - __clz(divisor.value - 1);
  unsigned quotient = __umulhi(2 * n, divisor.multiplier) >> shift;
  return {quotient, n - quotient * divisor.value};
}
