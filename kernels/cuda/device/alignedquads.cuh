// Quads in the inner loops of products, which test a whole matrix's alignment only once.
#pragma once
#include "quad.cuh"

// Whether every row of a matrix, `stride` values apart, is aligned and holds only whole Quads.
__device__ inline bool holds_quads(const float* matrix, unsigned stride) {
  return (reinterpret_cast<size_t>(matrix) | stride * sizeof(float)) % sizeof(Quad) == 0;
}

// Returns a pointer that the compiler must keep as it is. Otherwise it takes the pointer apart into
// a base and an offset, and spends four instructions on each address made from it, instead of one.
// It then no longer knows that the pointer is to global memory, so read through it with __ldg.
template <typename T>
__device__ inline const T* kept_whole(const T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
#endif
  return pointer;
}

// The kernel must not write to that address.
__device__ inline Quad load_aligned_quad(const float* address) {
  float4 vector = __ldg(reinterpret_cast<const float4*>(address));
  return {{vector.x, vector.y, vector.z, vector.w}};
}

__device__ inline void add_quad(Quad& sums, const Quad& values) {
#pragma unroll
  for (int i = 0; i < 4; i++) sums[i] += values[i];
}

// sums += factor x values.
__device__ inline void multiply_add(Quad& sums, float factor, const Quad& values) {
#pragma unroll
  for (int i = 0; i < 4; i++) sums[i] = fmaf(factor, values[i], sums[i]);
}
