// Integer arithmetic, and moves.
#include <utility>

#include "rules.h"

namespace {

Action move(Decoder& in) {
  ToWord to = in.to_word();
  return lanewise(to, [](u32 x) { return x; }, in.word());
}

// SEL d, a, b, p: d = p ? a : b.
Action select(Decoder& in) {
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  return lanewise(to, [](u32 a, u32 b, u32 p) { return p ? a : b; }, a, b, in.predicate());
}

// The destination of a sum, and those of its carries. A sum of three words can carry twice.
struct ToSum {
  ToWord word;
  ToPredicate carry, second_carry;

  explicit ToSum(Decoder& in) : word(in.to_word()), carry(in.optional_to_predicate()), second_carry(in.optional_to_predicate()) {}

  bool carries() const { return carry.index != kDiscardedPredicate || second_carry.index != kDiscardedPredicate; }
};

// Finishes the decoding of a sum, whose 64-bit value is function(sources...). With the modifier X,
// the last operands are carries that are added to it.
template <typename Function, typename... Sources>
Action sum(Decoder& in, ToSum to, Function function, Sources... sources) {
  bool extended = in.has("X");
  if (!extended && !to.carries()) return lanewise(to.word, [=](auto... x) { return u32(function(x...)); }, sources...);
  Predicate first = extended ? in.predicate() : kFalse;
  Predicate second = extended ? in.predicate_or(kFalse) : kFalse;
  return [=](Warp& warp, Mask lanes) {
    auto with_carries = [=](u32 p, u32 q, auto... x) { return u64{function(x...)} + p + q; };
    Lanes<u64> total = each(with_carries, warp.read(first), warp.read(second), warp.read(sources)...);
    Lanes<u32> carried = each([](u64 x) { return u32(x >> 32); }, total);
    warp.write(to.word, lanes, each([](u64 x) { return u32(x); }, total));
    warp.write(to.carry, lanes, carried);
    warp.write(to.second_carry, lanes, each([](u32 x) { return x >> 1; }, carried));
  };
}

Action add_three(Decoder& in) {
  ToSum to(in);
  Addend a = in.addend();
  Addend b = in.addend();
  Addend c = in.addend();
  return sum(in, to, [](u64 a, u64 b, u64 c) { return a + b + c; }, a, b, c);
}

Action add_two(Decoder& in) {
  ToWord to = in.to_word();
  Word a = in.word();
  return lanewise(to, [](u32 a, u32 b) { return a + b; }, a, in.word());
}

// IMAD.WIDE d, a, b, c: d = a * b + c, where c and d have 64 bits. IMAD.HI keeps only the high word.
Action wide_multiply_add(Decoder& in, bool high_only) {
  bool is_signed = !in.has("U32");
  ToWord to = in.to_word();
  ToPredicate carry_out = in.optional_to_predicate();
  Word a = in.word();
  Word b = in.word();
  Pair c = in.pair();
  Predicate carry_in = in.has("X") ? in.predicate() : kFalse;
  return [=](Warp& warp, Mask lanes) {
    auto multiply = [=](u32 a, u32 b) { return is_signed ? u64(i64{i32(a)} * i32(b)) : u64{a} * b; };
    Lanes<u64> product = each(multiply, warp.read(a), warp.read(b));
    Lanes<u64> total = each([](u64 x, u64 c, u32 p) { return x + c + p; }, product, warp.read(c), warp.read(carry_in));
    if (carry_out.index != kDiscardedPredicate) {
      auto carried = [](u64 total, u64 x, u64 c) { return u32{total < x || total < c}; };
      warp.write(carry_out, lanes, each(carried, total, product, warp.read(c)));
    }
    if (high_only) {
      warp.write(to, lanes, each([](u64 x) { return u32(x >> 32); }, total));
    } else {
      warp.write(ToPair{to.index}, lanes, total);
    }
  };
}

// IMAD d, a, b, c: d = a * b + c.
Action multiply_add(Decoder& in) {
  std::string_view width = in.choice({"WIDE", "HI"});
  if (!width.empty()) return wide_multiply_add(in, width == "HI");
  in.choice({"MOV", "IADD", "SHL"});  // These only say what the multiplication is used for.
  in.has("U32");                      // The low word is the same with or without signs.
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  Word c = in.word();
  Predicate carry = in.has("X") ? in.predicate() : kFalse;
  return lanewise(to, [](u32 a, u32 b, u32 c, u32 p) { return a * b + c + p; }, a, b, c, carry);
}

// LEA d, a, b, shift: d = (a << shift) + b. LEA.HI d, a, b, high, shift adds the high word of the shifted
// pair instead, and with SX32 that pair is a with its sign extended. A sign on a applies after the shift.
Action shift_and_add(Decoder& in) {
  bool high_word = in.has("HI");
  bool extend_sign = high_word && in.has("SX32");
  ToSum to(in);
  Word a = in.word();
  Addend b = in.addend();
  Word high = high_word && !extend_sign ? in.word() : Word{};
  u32 shift = in.number();
  u32 flip = std::exchange(a.flip, 0);
  u32 add = std::exchange(a.add, 0);
  auto function = [=](u32 a, u64 b, u32 high) {
    u64 pair = extend_sign ? u64(i64{i32(a)}) : u64{high} << 32 | a;
    u32 shifted = pair << shift >> (high_word ? 32 : 0);
    return u64{shifted ^ flip} + add + b;
  };
  return sum(in, to, function, a, b, high);
}

Action absolute(Decoder& in) {
  ToWord to = in.to_word();
  return lanewise(to, [](u32 x) { return i32(x) < 0 ? -x : x; }, in.word());
}

// Returns the function (a, b, p) that gives the smaller of a and b if p is true, and else the larger.
auto extreme(Decoder& in) {
  u32 bias = in.has("U32") ? 0 : kSignBit;
  return [=](u32 a, u32 b, u32 p) { return u32{(a ^ bias) < (b ^ bias)} == p ? a : b; };
}

Action extreme_of_two(Decoder& in) {
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  return lanewise(to, extreme(in), a, b, in.predicate());
}

Action extreme_of_three(Decoder& in) {
  auto choose = extreme(in);
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  Word c = in.word();
  return lanewise(to, [=](u32 a, u32 b, u32 c, u32 p) { return choose(choose(a, b, p), c, p); }, a, b, c, in.predicate());
}

// VIADDMNMX d, a, b, c, p chooses between a + b and c.
Action extreme_of_sum(Decoder& in) {
  auto choose = extreme(in);
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  Word c = in.word();
  return lanewise(to, [=](u32 a, u32 b, u32 c, u32 p) { return choose(a + b, c, p); }, a, b, c, in.predicate());
}

}  // namespace

const Rules kIntegerRules = {
    {"MOV", move},
    {"SEL", select},
    {"IADD3", add_three},
    {"VIADD", add_two},
    {"IMAD", multiply_add},
    {"LEA", shift_and_add},
    {"IABS", absolute},
    {"IMNMX", extreme_of_two},
    {"VIMNMX", extreme_of_two},
    {"VIMNMX3", extreme_of_three},
    {"VIADDMNMX", extreme_of_sum},
};
