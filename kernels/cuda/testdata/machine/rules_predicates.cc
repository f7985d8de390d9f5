// Comparisons, and moves between predicates and registers.
#include "rules.h"

namespace {

// Two values are related in exactly one of these ways. A comparison is the set that makes it true.
constexpr u32 kLess = 1;
constexpr u32 kEqual = 2;
constexpr u32 kGreater = 4;
constexpr u32 kUnordered = 8;

u32 take_comparison(Decoder& in) {
  static const std::pair<std::string, u32> comparisons[] = {
      {"LT", kLess},    {"LE", kLess | kEqual},    {"EQ", kEqual},
      {"GT", kGreater}, {"GE", kGreater | kEqual}, {"NE", kLess | kGreater},
  };
  for (const auto& [name, relations] : comparisons) {
    if (in.has(name)) return relations;
    if (in.has(name + "U")) return relations | kUnordered;
  }
  return in.require({"NAN", "NUM"}) == "NAN" ? kUnordered : kLess | kEqual | kGreater;
}

// Returns the function that joins a comparison's result with a further predicate.
auto take_join(Decoder& in) {
  char join = in.require({"AND", "OR", "XOR"})[0];
  return [=](Mask a, Mask b) { return join == 'A' ? a & b : join == 'O' ? a | b : a ^ b; };
}

template <typename T>
Mask compare(u32 comparison, const Lanes<T>& a, const Lanes<T>& b) {
  auto holds = [=](T a, T b) {
    u32 relation = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
    return comparison & (relation ? relation : kUnordered);
  };
  return mask_of(each(holds, a, b));
}

// ISETP p, q, a, b, r sets p to the comparison joined with r, and q to its opposite joined with r.
// With EX, a and b are high words, and a last operand has the result for the low ones.
Action compare_integers(Decoder& in) {
  u32 comparison = take_comparison(in);
  u32 bias = in.has("U32") ? kSignBit : 0;
  auto join = take_join(in);
  bool extended = in.has("EX");
  ToPredicate to = in.to_predicate();
  ToPredicate opposite = in.to_predicate();
  Word a = in.word();
  Word b = in.word();
  Predicate joined = in.predicate();
  Predicate low_result = extended ? in.predicate() : kFalse;
  return [=](Warp& warp, Mask lanes) {
    auto ordered = [=](u32 x) { return i32(x ^ bias); };
    Lanes<i32> x = each(ordered, warp.read(a));
    Lanes<i32> y = each(ordered, warp.read(b));
    Mask result = compare(comparison, x, y);
    if (extended) {
      Mask equal = compare(kEqual, x, y);
      result = (result & ~equal) | (warp.mask(low_result) & equal);
    }
    Mask other = warp.mask(joined);
    warp.write(to, lanes, join(result, other));
    warp.write(opposite, lanes, join(~result, other));
  };
}

Action compare_floats(Decoder& in) {
  u32 comparison = take_comparison(in);
  bool flush = in.has("FTZ");
  auto join = take_join(in);
  ToPredicate to = in.to_predicate();
  ToPredicate opposite = in.to_predicate();
  Float a = in.real(flush);
  Float b = in.real(flush);
  Predicate joined = in.predicate();
  return [=](Warp& warp, Mask lanes) {
    Mask result = compare(comparison, warp.read(a), warp.read(b));
    Mask other = warp.mask(joined);
    warp.write(to, lanes, join(result, other));
    warp.write(opposite, lanes, join(~result, other));
  };
}

// FSET.BF gives a comparison's result as 1.0 or 0.0.
Action compare_to_float(Decoder& in) {
  in.require({"BF"});
  u32 comparison = take_comparison(in);
  bool flush = in.has("FTZ");
  auto join = take_join(in);
  ToFloat to = in.to_float(false);
  Float a = in.real(flush);
  Float b = in.real(flush);
  Predicate joined = in.predicate();
  return [=](Warp& warp, Mask lanes) {
    Mask result = join(compare(comparison, warp.read(a), warp.read(b)), warp.mask(joined));
    warp.write(to, lanes, each([](u32 flag) { return flag ? 1.0f : 0.0f; }, flags_of(result)));
  };
}

// The position of the byte that B1, B2 or B3 names.
u32 byte_shift(std::string_view name) { return name.empty() ? 0 : 8 * (name[1] - '0'); }

// P2R d, PR, a, chosen copies a to d, with the chosen predicates in place of the bits of one byte.
Action pack_predicates(Decoder& in) {
  bool uniform = in.opcode == "UP2UR";
  u32 first = uniform ? kFirstUniformPredicate : 0;
  u32 shift = byte_shift(in.choice({"B1", "B2", "B3"}));
  ToWord to = in.to_word();
  in.expect(uniform ? "UPR" : "PR");
  Word a = in.word();
  u32 chosen = in.number() & 0x7f;
  return [=](Warp& warp, Mask lanes) {
    Lanes<u32> result = warp.read(a);
    for (u32 p : LanesOf{chosen}) {
      u32 bit = shift + p;
      result = each([=](u32 x, u32 flag) { return (x & ~(1u << bit)) | flag << bit; }, result, warp.read(Predicate{first + p}));
    }
    warp.write(to, lanes, result);
  };
}

// R2P PR, a, chosen sets the chosen predicates from one byte of a, as in R4.B1.
Action unpack_predicates(Decoder& in) {
  in.expect("PR");
  u32 shift = byte_shift(in.suffix({"B1", "B2", "B3"}));
  Word a = in.word();
  u32 chosen = in.number() & 0x7f;
  return [=](Warp& warp, Mask lanes) {
    for (u32 p : LanesOf{chosen}) {
      warp.write(ToPredicate{p}, lanes, each([=](u32 x) { return x >> (shift + p) & 1; }, warp.read(a)));
    }
  };
}

}  // namespace

const Rules kPredicateRules = {
    {"ISETP", compare_integers},
    {"FSETP", compare_floats},
    {"FSET", compare_to_float},
    {"P2R", pack_predicates},
    {"UP2UR", pack_predicates},
    {"R2P", unpack_predicates},
};
