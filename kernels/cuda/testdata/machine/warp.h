// An interpreter of the kernels' machine code, SASS, for tests only. It takes the place of the
// stand-in driver's kernels.cc. It is not a GPU: NVIDIA publishes no meaning for these
// instructions, so the meanings are ours. docs/machine-code.md says what it can and cannot show.
//
// cubin.cc and decoder.cc read a kernel, and the rules (rules.h) turn each instruction into an
// Action. launch.cc runs the blocks one after another, and a block's warps in turn from one
// barrier to the next. An Action works on all the lanes of a warp at once.
//
// This file has the state of a warp.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lanes.h"
#include "operands.h"

class Races;
struct Warp;

// Carries out an instruction for some lanes, of which there is at least one.
using Action = std::function<void(Warp&, Mask)>;

constexpr u32 kInstructionBytes = 16;

struct Instruction {
  Predicate guard;
  Action action;
  bool multiply_add;
  bool shared_access;
  std::string text;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  u32 shared_begin, shared_end;  // the addresses of its shared memory
};

constexpr u32 kStackBytes = 1024;  // the local memory of a thread

// What the warps of the running block have in common.
struct Block {
  const Kernel* kernel;
  u32 index;
  const char* parameters;  // constant bank 0
  std::vector<char> shared;
  Races* races;  // null if they are not checked
};

struct Warp {
  Block* block;
  u32 index;
  u64 issued;  // instructions so far

  Lanes<u32> registers[kRegisters];
  Mask predicates[kPredicates];
  char stacks[kLanes][kStackBytes];

  // A lane is in one of these sets until it exits.
  Mask running = 0;     // executing together, with instruction `next` to come
  Mask ready = 0;       // set aside after a branch, until the running lanes stop
  Mask converging = 0;  // waiting for the lanes that are named in the register `awaited`
  Mask at_barrier = 0;  // waiting for the whole block

  u32 next;
  Lanes<u32> resume;  // the next instruction of each lane that is not running
  Lanes<u32> awaited;

  Mask live() const { return running | ready | converging | at_barrier; }
  u32 thread(u32 lane) const { return index * kLanes + lane; }

  // Control flow, which is in warp.cc.

  // Moves running lanes to another set. They will go on from the given instruction.
  void set_aside(Mask lanes, Mask& set, u32 instruction);
  void jump(Mask lanes, u32 instruction);
  // Makes running lanes wait for the lanes that are named in a register.
  void converge(Mask lanes, u32 register_index);
  // Chooses the lanes to run next. Returns false if none can run.
  bool schedule();
  // Reports a fault of the current instruction, and ends the process.
  [[noreturn]] void fail(u32 lane, const std::string& why) const;

  // Reading and writing operands.

  Mask mask(Predicate p) const { return p.negated ? ~predicates[p.index] : predicates[p.index]; }

  INLINE Lanes<u32> unmodified(const Word& w) const {
    if (w.kind == Word::kRegister) return registers[w.value];
    u32 value = w.value;
    if (w.kind == Word::kParameter) memcpy(&value, block->parameters + w.value, sizeof value);
    return broadcast(value);
  }

  INLINE Lanes<u32> read(Predicate p) const { return flags_of(mask(p)); }

  INLINE Lanes<u32> read(const Word& w) const {
    return each([=](u32 x) { return ((x & w.keep) ^ w.flip) + w.add; }, unmodified(w));
  }

  INLINE Lanes<u64> read(const Addend& a) const {
    return each([=](u32 x) { return u64{x ^ a.word.flip} + a.word.add; }, unmodified(a.word));
  }

  INLINE Lanes<u64> read(const Pair& p) const {
    auto join = [=](u32 low, u32 high) { return ((u64{high} << 32 | low) ^ p.flip) + p.add; };
    return each(join, unmodified(p.low), unmodified(p.high));
  }

  INLINE Lanes<float> read(const Float& f) const {
    Lanes<u32> bits = read(f.word);
    if (f.flush) bits = each(flush_subnormal, bits);
    return each([](u32 x) { return bit_cast<float>(x); }, bits);
  }

  INLINE Lanes<u64> read(const Address& a) const {
    return each([=](u64 base, u64 i) { return base + i * a.scale + a.offset; }, read(a.base), read(a.index));
  }

  INLINE void write(ToPredicate to, Mask lanes, Mask values) {
    predicates[to.index] = (predicates[to.index] & ~lanes) | (values & lanes);
  }

  INLINE void write(ToPredicate to, Mask lanes, const Lanes<u32>& flags) { write(to, lanes, mask_of(flags)); }

  INLINE void write(ToWord to, Mask lanes, const Lanes<u32>& values) {
    auto choose = [](u32 chosen, u32 value, u32 old) { return chosen ? value : old; };
    registers[to.index] = lanes == kAllLanes ? values : each(choose, flags_of(lanes), values, registers[to.index]);
  }

  INLINE void write(ToPair to, Mask lanes, const Lanes<u64>& values) {
    write(ToWord{to.index}, lanes, each([](u64 x) { return u32(x); }, values));
    write(ToWord{to.index + 1}, lanes, each([](u64 x) { return u32(x >> 32); }, values));
  }

  // A GPU's arithmetic gives only one NaN.
  INLINE void write(ToFloat to, Mask lanes, const Lanes<float>& values) {
    Lanes<u32> bits = each([](float x) { return x != x ? 0x7fffffff : bit_cast<u32>(x); }, values);
    if (to.flush) bits = each(flush_subnormal, bits);
    write(ToWord{to.index}, lanes, bits);
  }

  static constexpr auto flush_subnormal = [](u32 x) { return x & 0x7f800000 ? x : x & kSignBit; };
};

// Prints a message and ends the process with status 3.
[[noreturn]] void stop(const std::string& message);
