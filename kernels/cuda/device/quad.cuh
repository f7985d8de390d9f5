// A quad is four neighbouring values, which is the most that one instruction can load or store.
//
// A buffer may start at any word, and a row may have any length. So a quad that is not aligned,
// or not whole, is moved one value at a time. Either way a thread gets the same values, so the
// order of a sum never depends on where its buffer lies.
#pragma once
#include "divisor.cuh"

// It stays in registers only if each loop over its values is unrolled.
struct alignas(16) Quad {
  float values[4];

  __device__ float& operator[](int k) { return values[k]; }
  __device__ float operator[](int k) const { return values[k]; }
};

// Returns the quad of value(k) for k from 0 to 3.
template <typename Value>
__device__ inline Quad quad_of(Value value) {
  return {{value(0), value(1), value(2), value(3)}};
}

__device__ inline Quad repeated(float value) { return {{value, value, value, value}}; }

// Returns the sum of term(k) for those k from 0 to 3 that are below count.
template <typename Term>
__device__ inline float quad_sum(int count, Term term) {
  Quad terms = quad_of([&](int k) { return k < count ? term(k) : 0.0f; });
  return (terms[0] + terms[1]) + (terms[2] + terms[3]);
}

__device__ inline bool is_whole_and_aligned(const float* address, int count) {
  return count >= 4 && reinterpret_cast<unsigned long long>(address) % sizeof(float4) == 0;
}

// count is the number of values that are left from that address on. If there are fewer than four,
// padding takes the place of the others.
__device__ inline Quad load_quad(const float* address, int count, float padding = 0.0f) {
  if (is_whole_and_aligned(address, count)) {
    float4 vector = *reinterpret_cast<const float4*>(address);
    return {{vector.x, vector.y, vector.z, vector.w}};
  }
  return quad_of([&](int k) { return k < count ? address[k] : padding; });
}

// Stores at most count values.
__device__ inline void store_quad(float* address, int count, Quad quad) {
  if (is_whole_and_aligned(address, count)) {
    *reinterpret_cast<float4*>(address) = make_float4(quad[0], quad[1], quad[2], quad[3]);
    return;
  }
#pragma unroll
  for (int k = 0; k < 4; k++) {
    if (k < count) address[k] = quad[k];
  }
}

// Where a quad lies in a matrix. Each row starts a new quad, so its last one may not be whole.
struct QuadPlace {
  unsigned row, col;
};

// Finds the i'th quad of a matrix that has row_quads of them in each row.
__device__ inline QuadPlace place_of_quad(unsigned i, Divisor row_quads) {
  Division place = divide(i, row_quads);
  return {place.quotient, 4 * place.remainder};
}

// Calls use(load(i)) for i = first, first + step, and so on below end, in that order. A load takes
// hundreds of cycles, so kInFlight of them are started before the first is used.
template <int kInFlight = 4, typename Load, typename Use>
__device__ inline void for_each_loaded(unsigned first, unsigned step, unsigned end, Load load, Use use) {
#pragma unroll 1
  for (unsigned i = first; i < end; i += kInFlight * step) {
    decltype(load(i)) loaded[kInFlight] = {};
#pragma unroll
    for (int k = 0; k < kInFlight; k++) {
      if (i + k * step < end) loaded[k] = load(i + k * step);
    }
#pragma unroll
    for (int k = 0; k < kInFlight; k++) {
      if (i + k * step < end) use(loaded[k]);
    }
  }
}
