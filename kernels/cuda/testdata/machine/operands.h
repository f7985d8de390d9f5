// The operands of an instruction, decoded. An operand's type says how it is read or written.
#pragma once

#include "lanes.h"

// A warp keeps all kinds of register in one array. A GPU has one copy of a uniform register for
// the whole warp, and here each lane has its own.
constexpr u32 kFirstUniform = 256;                          // UR0, after R0 to R255
constexpr u32 kFirstConvergence = kFirstUniform + 64;       // B0, which holds the lanes that will meet again
constexpr u32 kWarpSyncRegister = kFirstConvergence + 16;   // the lanes that a WARPSYNC waits for
constexpr u32 kDiscardedRegister = kWarpSyncRegister + 1;   // takes what is written to RZ, up to four words
constexpr u32 kRegisters = kDiscardedRegister + 4;

constexpr u32 kTrue = 7;  // PT, after P0 to P6
constexpr u32 kFirstUniformPredicate = 8;
constexpr u32 kDiscardedPredicate = 15;
constexpr u32 kPredicates = 16;

// Sources.

// 32 bits, read as ((value & keep) ^ flip) + add. That covers -x and ~x, and for a float -x and |x|.
struct Word {
  enum Kind { kRegister, kImmediate, kParameter };

  Kind kind = kImmediate;
  u32 value = 0;  // the register's number, the immediate value, or an offset into constant bank 0
  u32 keep = ~0u;
  u32 flip = 0;
  u32 add = 0;
};

// A word that is widened to 64 bits before `add` is added, so that a negation can carry.
struct Addend {
  Word word;
};

// 64 bits, read as (value ^ flip) + add.
struct Pair {
  Word low, high;
  u64 flip = 0;
  u64 add = 0;
};

struct Float {
  Word word;
  bool flush;  // whether a subnormal value counts as zero
};

struct Predicate {
  u32 index = kTrue;
  bool negated = false;
};

constexpr Predicate kFalse{kTrue, true};

// The sum base + index * scale + offset.
struct Address {
  Pair base;
  Pair index;
  u32 scale = 1;
  i64 offset = 0;
};

// Destinations.

struct ToWord {
  u32 index;
};

struct ToPair {
  u32 index;
};

struct ToFloat {
  u32 index;
  bool flush;
};

struct ToPredicate {
  u32 index = kDiscardedPredicate;
};
