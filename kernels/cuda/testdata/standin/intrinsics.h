// The types and functions that nvcc gives to device code, for the CPU.
#pragma once

#include <math.h>

#include <cstdint>
#include <cstring>
#include <utility>

#include "threads.h"

#define __device__
#define __host__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("standin_shared")))

namespace {

#define VECTOR_TYPES(name, T)                                                \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                         \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                   \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

VECTOR_TYPES(float, float)
VECTOR_TYPES(int, int)
VECTOR_TYPES(uint, unsigned)
VECTOR_TYPES(ushort, unsigned short)
VECTOR_TYPES(uchar, unsigned char)

// The low bytes of a value as another type. Any further bytes are zero.
template <typename To, typename From>
To same_bits(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline int __float_as_int(float x) { return same_bits<int>(x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }
inline float __int_as_float(int x) { return same_bits<float>(x); }

inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }

template <typename T>
T min(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}

// Loads with a hint for the caches.

template <typename T>
T __ldg(const T* address) {
  return *address;
}

template <typename T>
T __ldcg(const T* address) {
  return *address;
}

// Only one thread runs at a time, so fences and atomics need nothing special.

inline void __threadfence() {}
inline void __threadfence_system() {}
inline int atomicAdd(int* address, int value) { return std::exchange(*address, *address + value); }
inline unsigned atomicAdd(unsigned* address, unsigned value) { return std::exchange(*address, *address + value); }

inline unsigned atomicInc(unsigned* address, unsigned most) {
  return std::exchange(*address, *address >= most ? 0 : *address + 1);
}

inline void __syncthreads() { suspend(State::kWaitingForBlock); }
inline void __syncwarp(unsigned mask = ~0u) { exchange(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  unsigned present = exchange(mask, predicate != 0);
  unsigned votes = 0;
  for (unsigned lane = 0; lane < kLanes; lane++) votes |= (exchanged[lane] & 1) << lane;
  return votes & present;
}

inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

// Returns the value of another lane. A lane that takes no part gives a NaN, where a GPU's result is undefined.
template <typename T>
T value_of_lane(unsigned mask, T value, unsigned source) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  unsigned present = exchange(mask, same_bits<uint64_t>(value));
  return same_bits<T>(present >> source & 1 ? exchanged[source] : ~uint64_t{0});
}

// The shuffles work within groups of width lanes.

template <typename T>
T __shfl_sync(unsigned mask, T value, unsigned source, unsigned width = kLanes) {
  unsigned lane = threadIdx.x % kLanes;
  return value_of_lane(mask, value, lane - lane % width + source % width);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, unsigned width = kLanes) {
  unsigned lane = threadIdx.x % kLanes;
  return value_of_lane(mask, value, lane % width >= delta ? lane - delta : lane);
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, unsigned width = kLanes) {
  unsigned lane = threadIdx.x % kLanes;
  return value_of_lane(mask, value, lane % width + delta < width ? lane + delta : lane);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned flipped, unsigned width = kLanes) {
  unsigned lane = threadIdx.x % kLanes;
  unsigned source = lane ^ flipped;
  return value_of_lane(mask, value, source / width <= lane / width ? source : lane);
}

}  // namespace
