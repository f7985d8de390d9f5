// The sine and the cosine. CUDA's sinf and cosf keep an array in local memory for large angles,
// and these need only registers.
#pragma once
#include "common.cuh"

// An angle as a whole number of quarter turns, and a rest of at most pi/4 either way.
struct ReducedAngle {
  unsigned quarter_turns;
  float rest;
};

// The 32 bits that start `shift` bits into high, and go on in low.
__device__ inline unsigned bits_across(unsigned high, unsigned low, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (32 - shift);
}

// This is Payne and Hanek's reduction, for a finite angle that is not negative. It multiplies the
// angle's 24 bits by 96 bits of 2/pi. Earlier bits would add only whole turns, and later ones too
// little to matter.
__device__ inline ReducedAngle reduce_angle(float angle) {
  if (angle <= 0.78539816f) return {0, angle};
  unsigned bits = __float_as_uint(angle);
  unsigned long long mantissa = (bits & 0x7fffff) | 0x800000;

  // The binary point follows the first word.
  constexpr unsigned kTwoOverPi[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                     0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
  unsigned first_bit = (bits >> 23) - 120;
  unsigned words[4] = {};
#pragma unroll
  for (unsigned first_word = 0; first_word < 5; first_word++) {
#pragma unroll
    for (unsigned k = 0; k < 4; k++) {
      if (first_bit / 32 >= first_word) words[k] = kTwoOverPi[first_word + k];
    }
  }
  auto product = [&](int k) { return mantissa * bits_across(words[k], words[k + 1], first_bit % 32); };

  // This counts quarter turns, with 2 bits before the binary point and 62 after it.
  unsigned long long turns = (product(0) << 32) + product(1) + (product(2) >> 32);
  unsigned long long nearest = (turns + (1ull << 61)) >> 62;
  long long rest = turns - (nearest << 62);
  return {unsigned(nearest), float(rest) * (1.57079633f * 0x1p-62f)};
}

// The sine of an angle that is not negative, plus some quarter turns. It sums Taylor's series.
__device__ inline float turned_sine(float angle, unsigned quarter_turns) {
  if (!isfinite(angle)) return NAN;
  ReducedAngle reduced = reduce_angle(angle);
  quarter_turns += reduced.quarter_turns;
  float x = reduced.rest;
  float square = x * x;

  float sine = fmaf(square, 1.0f / 362880, -1.0f / 5040);
  sine = fmaf(square, sine, 1.0f / 120);
  sine = fmaf(square, sine, -1.0f / 6);
  sine = fmaf(square * x, sine, x);

  float cosine = fmaf(square, -1.0f / 3628800, 1.0f / 40320);
  cosine = fmaf(square, cosine, -1.0f / 720);
  cosine = fmaf(square, cosine, 1.0f / 24);
  cosine = fmaf(square, cosine, -0.5f);
  cosine = fmaf(square, cosine, 1.0f);

  float result = quarter_turns & 1 ? cosine : sine;
  return quarter_turns & 2 ? -result : result;
}

__device__ inline float sine_of(float x) { return turned_sine(fabsf(x), signbit(x) ? 2 : 0); }
__device__ inline float cosine_of(float x) { return turned_sine(fabsf(x), 1); }
