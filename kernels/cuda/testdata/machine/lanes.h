// Values of which each of a warp's 32 threads, its lanes, has its own.
#pragma once

#include <cstdint>
#include <cstring>

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

constexpr u32 kLanes = 32;

// A set of lanes, with a bit for each.
using Mask = u32;
constexpr Mask kAllLanes = ~0u;

constexpr u32 kSignBit = 0x80000000;
constexpr u32 kPoison = 0x7fdeadbe;  // a NaN, which stands for an undefined value

template <typename T>
struct alignas(64) Lanes {
  T values[kLanes];

  T& operator[](u32 lane) { return values[lane]; }
  const T& operator[](u32 lane) const { return values[lane]; }
};

// Lanes stay in vector registers only if the functions that pass them on are inlined.
#define INLINE inline __attribute__((always_inline))

// Applies a function to each lane of its arguments. The compiler turns the loop into vector instructions.
template <typename Function, typename... T>
INLINE auto each(Function function, const Lanes<T>&... arguments) {
  Lanes<decltype(function(arguments[0]...))> result;
  for (u32 lane = 0; lane < kLanes; lane++) result[lane] = function(arguments[lane]...);
  return result;
}

template <typename T>
INLINE Lanes<T> broadcast(T value) {
  return each([=] { return value; });
}

INLINE Lanes<u32> lane_numbers() {
  Lanes<u32> numbers;
  for (u32 lane = 0; lane < kLanes; lane++) numbers[lane] = lane;
  return numbers;
}

// Returns 1 in the lanes of the mask, and 0 in the others.
INLINE Lanes<u32> flags_of(Mask mask) {
  return each([=](u32 lane) { return mask >> lane & 1; }, lane_numbers());
}

// Returns the lanes whose flag is not 0.
INLINE Mask mask_of(const Lanes<u32>& flags) {
  Mask mask = 0;
  for (u32 lane = 0; lane < kLanes; lane++) mask |= u32{flags[lane] != 0} << lane;
  return mask;
}

inline u32 first_lane(Mask mask) { return __builtin_ctz(mask); }

// The lanes of a mask, for a range-based loop.
struct LanesOf {
  Mask rest;

  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  bool operator!=(LanesOf other) const { return rest != other.rest; }
  u32 operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
};

template <typename To, typename From>
inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
