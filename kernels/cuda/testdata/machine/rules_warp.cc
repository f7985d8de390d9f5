// Instructions that tell a lane where it is, or pass values between lanes.
#include "rules.h"

namespace {

Action read_special_register(Decoder& in) {
  ToWord to = in.to_word();
  std::string name = in.operand();
  auto from = [=](auto function) -> Action {
    return [=](Warp& warp, Mask lanes) {
      warp.write(to, lanes, each([&](u32 lane) { return function(warp, lane); }, lane_numbers()));
    };
  };
  if (name == "SR_TID.X") return from([](const Warp& warp, u32 lane) { return warp.thread(lane); });
  if (name == "SR_CTAID.X") return from([](const Warp& warp, u32) { return warp.block->index; });
  if (name == "SR_LANEID") return from([](const Warp&, u32 lane) { return lane; });
  if (name == "SR_LTMASK") return from([](const Warp&, u32 lane) { return (1u << lane) - 1; });
  if (name == "SR_CgaCtaId") return from([](const Warp&, u32) { return 0u; });  // the block's place in its cluster
  in.refuse("unknown operand " + name);
}

Action clear_pair(Decoder& in) {
  ToPair to = in.to_pair();
  in.expect("SRZ");
  return lanewise(to, [] { return u64{0}; });
}

Action make_uniform(Decoder& in) {
  ToWord to = in.to_word();
  Word a = in.word();
  return [=](Warp& warp, Mask lanes) { warp.write(to, lanes, broadcast(warp.read(a)[first_lane(lanes)])); };
}

// SHFL p, d, a, b, c is PTX's shfl.sync. b chooses the source lane. c has the last lane of a
// group in its bits 0 to 4, and in its bits 8 to 12 the bits of a lane's number that name its
// group. A lane whose source is out of range keeps its own value, and p is false for it.
Action shuffle(Decoder& in) {
  char mode = in.require({"IDX", "UP", "DOWN", "BFLY"})[0];
  ToPredicate to_in_range = in.to_predicate();
  ToWord to = in.to_word();
  Word a = in.word();
  Word b = in.word();
  Word c = in.word();
  auto source_of = [=](i32 lane, u32 b, u32 c) {
    i32 operand = b & 31;
    i32 group_bits = c >> 8 & 31;
    i32 bound = (lane & group_bits) | (c & 31 & ~group_bits);
    if (mode == 'U') return lane - operand >= bound ? lane - operand : -1;
    i32 source = mode == 'D' ? lane + operand : mode == 'B' ? lane ^ operand : (lane & group_bits) | (operand & ~group_bits);
    return source <= bound ? source : -1;
  };
  return [=](Warp& warp, Mask lanes) {
    Lanes<u32> offered = each([](u32 present, u32 x) { return present ? x : kPoison; }, flags_of(lanes), warp.read(a));
    Lanes<i32> sources = each(source_of, lane_numbers(), warp.read(b), warp.read(c));
    warp.write(to, lanes, each([&](i32 source, u32 own) { return source < 0 ? own : offered[source]; }, sources, offered));
    warp.write(to_in_range, lanes, each([](i32 source) { return u32{source >= 0}; }, sources));
  };
}

// VOTE [d,] p, q sets d to the lanes in which q is true, and p to whether that is any, all, or all or none of them.
Action vote(Decoder& in) {
  std::string_view mode = in.require({"ANY", "ALL", "EQ"});
  ToWord to = in.predicate_is_next() ? ToWord{kDiscardedRegister} : in.to_word();
  ToPredicate to_outcome = in.to_predicate();
  Predicate votes = in.predicate();
  return [=](Warp& warp, Mask lanes) {
    Mask ballot = warp.mask(votes) & lanes;
    bool outcome = mode == "ANY" ? ballot != 0 : ballot == lanes || (mode == "EQ" && ballot == 0);
    warp.write(to, lanes, broadcast(ballot));
    warp.write(to_outcome, lanes, outcome ? kAllLanes : 0);
  };
}

}  // namespace

const Rules kWarpRules = {
    {"S2R", read_special_register},
    {"S2UR", read_special_register},
    {"CS2R", clear_pair},
    {"R2UR", make_uniform},
    {"SHFL", shuffle},
    {"VOTE", vote},
    {"VOTEU", vote},
};
