// Logic, shifts and other operations on bits.
#include <algorithm>

#include "rules.h"

namespace {

// Applies a truth table to each bit of a, b and c. The table's index has a as its highest bit.
inline u32 look_up(u32 table, u32 a, u32 b, u32 c) {
  auto entry = [=](u32 index) { return -(table >> index & 1); };
  auto choose = [](u32 bits, u32 if_set, u32 if_clear) { return (bits & if_set) | (~bits & if_clear); };
  u32 if_a = choose(b, choose(c, entry(7), entry(6)), choose(c, entry(5), entry(4)));
  u32 if_not_a = choose(b, choose(c, entry(3), entry(2)), choose(c, entry(1), entry(0)));
  return choose(a, if_a, if_not_a);
}

// LOP3.LUT [p,] d, a, b, c, table, !PT. p says whether d is not zero.
Action logic(Decoder& in) {
  in.require({"LUT"});
  ToPredicate nonzero = in.optional_to_predicate();
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  Word c = in.word();
  u32 table = in.number();
  in.expect(in.opcode == "ULOP3" ? "!UPT" : "!PT");
  return [=](Warp& warp, Mask lanes) {
    auto function = [=](u32 a, u32 b, u32 c) { return look_up(table, a, b, c); };
    Lanes<u32> result = each(function, warp.read(a), warp.read(b), warp.read(c));
    warp.write(to, lanes, result);
    warp.write(nonzero, lanes, result);
  };
}

// PLOP3.LUT p, q, a, b, c, table for p, table for q.
Action predicate_logic(Decoder& in) {
  in.require({"LUT"});
  ToPredicate first = in.to_predicate();
  ToPredicate second = in.to_predicate();
  Predicate a = in.predicate();
  Predicate b = in.predicate();
  Predicate c = in.predicate();
  u32 first_table = in.number();
  u32 second_table = in.number();
  return [=](Warp& warp, Mask lanes) {
    Mask p = look_up(first_table, warp.mask(a), warp.mask(b), warp.mask(c));
    Mask q = look_up(second_table, warp.mask(a), warp.mask(b), warp.mask(c));
    warp.write(first, lanes, p);
    warp.write(second, lanes, q);
  };
}

// SHF d, low, count, high shifts the pair high:low, and keeps the low word, or with HI the high one.
// The count is limited to the type's width, or with W it wraps round.
Action funnel_shift(Decoder& in) {
  bool left = in.require({"L", "R"}) == "L";
  bool wraps = in.has("W");
  std::string_view type = in.require({"U32", "S32", "U64", "S64"});
  bool is_signed = type[0] == 'S';
  bool wide = type[1] == '6';
  u32 kept = in.has("HI") ? 32 : 0;
  ToWord to = in.to_word();
  Word low = in.word();
  Word count = in.word();
  Word high = in.word();
  u32 count_bits = !wraps ? ~0u : wide ? 63 : 31;
  u32 most = wide ? 63 : 32;
  auto shifted = [=](auto shift) {
    auto function = [=](u32 low, u32 count, u32 high) {
      u64 pair = u64{high} << 32 | low;
      return u32(shift(pair, std::min(count & count_bits, most)) >> kept);
    };
    return lanewise(to, function, low, count, high);
  };
  if (left) return shifted([](u64 x, u64 by) { return x << by; });
  if (is_signed) return shifted([](u64 x, u64 by) { return u64(i64(x) >> by); });
  return shifted([](u64 x, u64 by) { return x >> by; });
}

// PRMT d, low, selectors, high. Each 4 bits of selectors choose one of the 8 bytes of high:low,
// and the top one of them asks for that byte's sign in its place.
Action permute(Decoder& in) {
  ToWord to = in.to_word();
  Word low = in.word();
  Word selectors = in.word();
  Word high = in.word();
  auto function = [](u32 low, u32 selectors, u32 high) {
    u32 result = 0;
    for (u32 i = 0; i < 4; i++) {
      u32 selector = selectors >> 4 * i;
      u8 byte = (u64{high} << 32 | low) >> 8 * (selector & 7);
      if (selector & 8) byte = byte & 0x80 ? 0xff : 0;
      result |= u32{byte} << 8 * i;
    }
    return result;
  };
  return lanewise(to, function, low, selectors, high);
}

u32 low_bits(u32 count) { return count >= 32 ? ~0u : (1u << count) - 1; }

// SGXT d, a, count keeps that many low bits of a, and extends their sign unless it is U32.
Action extend(Decoder& in) {
  bool is_signed = !in.has("U32");
  ToWord to = in.to_word();
  Word a = in.word();
  auto function = [=](u32 a, u32 count) {
    u32 kept = low_bits(count);
    bool negative = is_signed && (a & kept & ~(kept >> 1));
    return negative ? a | ~kept : a & kept;
  };
  return lanewise(to, function, a, in.word());
}

// BMSK d, first, count sets that many bits.
Action bit_mask(Decoder& in) {
  ToWord to = in.to_word();
  Word first = in.word();
  return lanewise(to, [](u32 first, u32 count) { return first >= 32 ? 0 : low_bits(count) << first; }, first, in.word());
}

Action count_ones(Decoder& in) {
  ToWord to = in.to_word();
  return lanewise(to, [](u32 x) { return u32(__builtin_popcount(x)); }, in.word());
}

// FLO gives the position of the highest set bit, or with SH its distance from the top. For 0 it gives -1.
Action find_leading_one(Decoder& in) {
  in.require({"U32"});
  bool from_top = in.has("SH");
  ToWord to = in.to_word();
  auto function = [=](u32 x) {
    if (x == 0) return ~0u;
    u32 zeros = __builtin_clz(x);
    return from_top ? zeros : 31 - zeros;
  };
  return lanewise(to, function, in.word());
}

Action reverse(Decoder& in) {
  ToWord to = in.to_word();
  auto function = [](u32 x) {
    u32 reversed = 0;
    for (u32 bit = 0; bit < 32; bit++) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
  };
  return lanewise(to, function, in.word());
}

}  // namespace

const Rules kBitRules = {
    {"LOP3", logic},
    {"PLOP3", predicate_logic},
    {"SHF", funnel_shift},
    {"PRMT", permute},
    {"SGXT", extend},
    {"BMSK", bit_mask},
    {"POPC", count_ones},
    {"FLO", find_leading_one},
    {"BREV", reverse},
};
