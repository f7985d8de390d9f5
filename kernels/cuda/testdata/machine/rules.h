// A rule gives an opcode its meaning. It decodes an instruction once, and returns the Action that
// carries it out. To teach the interpreter an instruction, add a rule to one of the tables below.
#pragma once

#include <map>
#include <string>

#include "decoder.h"
#include "warp.h"

using Rule = Action (*)(Decoder&);

// An opcode that works on uniform registers, such as UIADD3, shares the rule of the one without the U.
using Rules = std::map<std::string, Rule>;

extern const Rules kIntegerRules, kBitRules, kPredicateRules, kFloatRules, kMemoryRules, kControlRules, kWarpRules;

// The Action that sets `to` to function(sources...) in each lane.
template <typename Destination, typename Function, typename... Sources>
Action lanewise(Destination to, Function function, Sources... sources) {
  return [=](Warp& warp, Mask lanes) { warp.write(to, lanes, each(function, warp.read(sources)...)); };
}

inline Action nothing() {
  return [](Warp&, Mask) {};
}
