// Floating-point arithmetic and conversions.
#include <cfenv>
#include <cmath>
#include <limits>

#include "rules.h"

namespace {

// Makes an Action round as the instruction's modifier says.
Action rounded(Decoder& in, Action action) {
  std::string_view name = in.choice({"RM", "RP", "RZ"});
  if (name.empty()) return action;
  int mode = name == "RM" ? FE_DOWNWARD : name == "RP" ? FE_UPWARD : FE_TOWARDZERO;
  return [=](Warp& warp, Mask lanes) {
    fesetround(mode);
    action(warp, lanes);
    fesetround(FE_TONEAREST);
  };
}

// Finishes the decoding of FADD, FMUL or FFMA. SAT limits the result to [0, 1], and makes a NaN 0.
template <typename Function, typename... Sources>
Action arithmetic(Decoder& in, ToFloat to, Function function, Sources... sources) {
  auto saturated = [=](auto... x) {
    float result = function(x...);
    return result > 1 ? 1 : result > 0 ? result : 0;
  };
  return rounded(in, in.has("SAT") ? lanewise(to, saturated, sources...) : lanewise(to, function, sources...));
}

Action add(Decoder& in) {
  ToFloat to = in.to_float(in.has("FTZ"));
  Float a = in.real(to.flush);
  Float b = in.real(to.flush);
  return arithmetic(in, to, [](float a, float b) { return a + b; }, a, b);
}

Action multiply(Decoder& in) {
  ToFloat to = in.to_float(in.has("FTZ"));
  Float a = in.real(to.flush);
  Float b = in.real(to.flush);
  return arithmetic(in, to, [](float a, float b) { return a * b; }, a, b);
}

Action multiply_add(Decoder& in) {
  ToFloat to = in.to_float(in.has("FTZ"));
  Float a = in.real(to.flush);
  Float b = in.real(to.flush);
  Float c = in.real(to.flush);
  return arithmetic(in, to, [](float a, float b, float c) { return fmaf(a, b, c); }, a, b, c);
}

// FSEL d, a, b, p: d = p ? a : b, bit for bit.
Action select(Decoder& in) {
  ToWord to = in.to_word();
  Word a = in.real(false).word;
  Word b = in.real(false).word;
  return lanewise(to, [](u32 a, u32 b, u32 p) { return p ? a : b; }, a, b, in.predicate());
}

// FMNMX d, a, b, p gives the smaller if p is true, and else the larger. A NaN is ignored, unless the modifier is NAN.
Action extreme(Decoder& in) {
  bool keeps_nan = in.has("NAN");
  ToFloat to = in.to_float(in.has("FTZ"));
  Float a = in.real(to.flush);
  Float b = in.real(to.flush);
  auto function = [=](float a, float b, u32 smaller) {
    if (std::isnan(a)) return keeps_nan ? a : b;
    if (std::isnan(b)) return keeps_nan ? b : a;
    bool less = a < b || (a == b && std::signbit(a));
    return less == bool(smaller) ? a : b;
  };
  return lanewise(to, function, a, b, in.predicate());
}

// FCHK p, a, b says whether a / b needs the slow path, because an exponent is near the end of the range.
Action check_division(Decoder& in) {
  ToPredicate to = in.to_predicate();
  Word a = in.real(false).word;
  Word b = in.real(false).word;
  auto function = [](u32 a, u32 b) {
    int above = int(a >> 23 & 0xff) - 127;
    int below = int(b >> 23 & 0xff) - 127;
    return u32{above <= -103 || above >= 128 || below <= -126 || below >= 125 || above - below <= -125 || above - below >= 127};
  };
  return lanewise(to, function, a, b);
}

// A GPU approximates these functions, to within a few units in the last place. Here they are rounded correctly.
Action special_function(Decoder& in) {
  std::string_view name = in.require({"RCP", "RSQ", "SQRT", "EX2", "LG2"});
  ToFloat to = in.to_float(true);
  Float a = in.real(true);
  if (name == "RCP") return lanewise(to, [](float x) { return 1 / x; }, a);
  if (name == "RSQ") return lanewise(to, [](float x) { return float(1 / sqrt(double{x})); }, a);
  if (name == "SQRT") return lanewise(to, [](float x) { return sqrtf(x); }, a);
  if (name == "EX2") return lanewise(to, [](float x) { return float(exp2(double{x})); }, a);
  return lanewise(to, [](float x) { return float(log2(double{x})); }, a);
}

// Returns the function that rounds to a whole number as the instruction's modifier says.
auto take_whole_rounding(Decoder& in) {
  std::string_view name = in.choice({"FLOOR", "CEIL", "TRUNC"});
  return name == "FLOOR" ? floorf : name == "CEIL" ? ceilf : name == "TRUNC" ? truncf : rintf;
}

Action round_to_whole(Decoder& in) {
  ToFloat to = in.to_float(in.has("FTZ"));
  return lanewise(to, take_whole_rounding(in), in.real(to.flush));
}

template <typename Integer>
Integer saturate(float whole) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(whole)) return 0;
  if (whole <= float(Limits::min())) return Limits::min();
  if (whole >= float(Limits::max())) return Limits::max();
  return Integer(whole);
}

Action float_to_integer(Decoder& in) {
  in.has("NTZ");  // A NaN gives 0.
  std::string_view type = in.choice({"U32", "U64", "S64"});
  auto whole = take_whole_rounding(in);
  ToWord to = in.to_word();
  Float a = in.real(in.has("FTZ"));
  if (type == "U64") return lanewise(ToPair{to.index}, [=](float x) { return saturate<u64>(whole(x)); }, a);
  if (type == "S64") return lanewise(ToPair{to.index}, [=](float x) { return u64(saturate<i64>(whole(x))); }, a);
  if (type == "U32") return lanewise(to, [=](float x) { return saturate<u32>(whole(x)); }, a);
  return lanewise(to, [=](float x) { return u32(saturate<i32>(whole(x))); }, a);
}

template <typename Integer>
Action convert_from(Decoder& in) {
  ToFloat to = in.to_float(false);
  if constexpr (sizeof(Integer) == 8) {
    return rounded(in, lanewise(to, [](u64 x) { return float(Integer(x)); }, in.pair()));
  } else {
    // A narrow operand may be a higher part of its register, as in R4.B2 or R4.H1.
    std::string_view part = sizeof(Integer) == 4 ? "" : in.suffix({"B1", "B2", "B3", "H1"});
    u32 shift = part.empty() ? 0 : part == "H1" ? 16 : 8 * (part[1] - '0');
    return rounded(in, lanewise(to, [=](u32 x) { return float(Integer(x >> shift)); }, in.word()));
  }
}

Action integer_to_float(Decoder& in) {
  if (in.has("F64")) {
    in.require({"S64"});
    ToPair to = in.to_pair();
    return lanewise(to, [](u64 x) { return bit_cast<u64>(double(i64(x))); }, in.pair());
  }
  in.has("F32");
  std::string_view type = in.choice({"U8", "S8", "U16", "S16", "U32", "S32", "U64", "S64"});
  if (type == "U8") return convert_from<uint8_t>(in);
  if (type == "S8") return convert_from<int8_t>(in);
  if (type == "U16") return convert_from<uint16_t>(in);
  if (type == "S16") return convert_from<int16_t>(in);
  if (type == "U32") return convert_from<u32>(in);
  if (type == "U64") return convert_from<u64>(in);
  if (type == "S64") return convert_from<i64>(in);
  return convert_from<i32>(in);
}

// sinf and cosf use doubles to reduce a large argument.

Action multiply_doubles(Decoder& in) {
  ToPair to = in.to_pair();
  Pair a = in.real64();
  Pair b = in.real64();
  return lanewise(to, [](u64 a, u64 b) { return bit_cast<u64>(bit_cast<double>(a) * bit_cast<double>(b)); }, a, b);
}

Action double_to_float(Decoder& in) {
  if (!in.text_has(".F32.F64")) in.refuse("unknown conversion");  // The order of the modifiers matters.
  in.has("F32");
  in.has("F64");
  ToFloat to = in.to_float(false);
  return lanewise(to, [](u64 x) { return float(bit_cast<double>(x)); }, in.real64());
}

// The compiler loads a constant with HFMA2 d, -RZ, RZ, high, low, which adds two halves to -0 * 0.
Action load_halves(Decoder& in) {
  in.has("MMA");
  ToWord to = in.to_word();
  in.expect("-RZ");
  in.expect("RZ");
  Word constant = in.real(false).word;
  in.operand();  // The encoding holds both halves together.
  if (constant.kind != Word::kImmediate) in.refuse("unknown operand");
  return lanewise(to, [](u32 x) { return x; }, constant);
}

}  // namespace

const Rules kFloatRules = {
    {"FADD", add},
    {"FMUL", multiply},
    {"FFMA", multiply_add},
    {"FSEL", select},
    {"FMNMX", extreme},
    {"FCHK", check_division},
    {"MUFU", special_function},
    {"FRND", round_to_whole},
    {"F2I", float_to_integer},
    {"I2F", integer_to_float},
    {"I2FP", integer_to_float},
    {"DMUL", multiply_doubles},
    {"F2F", double_to_float},
    {"HFMA2", load_halves},
};
