// Branches, calls and barriers.
#include "races.h"
#include "rules.h"

namespace {

u32 take_target(Decoder& in) { return in.number() / kInstructionBytes; }

// BRA.DIV is taken if some of the lanes in a mask are elsewhere, and BRA.CONV if none is.
Action branch_on_divergence(Decoder& in, bool if_diverged) {
  Word expected = in.operands_left() > 1 ? in.word() : Word{Word::kImmediate, kAllLanes};
  u32 target = take_target(in);
  return [=](Warp& warp, Mask lanes) {
    bool diverged = warp.read(expected)[first_lane(lanes)] & warp.live() & ~lanes;
    if (diverged == if_diverged) warp.jump(lanes, target);
  };
}

// The caller has already put the address to return to in a register, so a call is a branch too.
Action branch(Decoder& in) {
  if (in.opcode == "CALL") {
    in.require({"REL"});
    in.require({"NOINC"});
  }
  std::string_view kind = in.choice({"DIV", "CONV", "U"});
  if (kind == "DIV" || kind == "CONV") return branch_on_divergence(in, kind == "DIV");
  Predicate condition = in.predicate_or(Predicate{});
  u32 target = take_target(in);
  return [=](Warp& warp, Mask lanes) {
    Mask taken = lanes & warp.mask(condition);
    if (taken) warp.jump(taken, target);
  };
}

// Each lane goes to the address in a register, plus an offset.
Action jump_through_register(Decoder& in, i64 base) {
  Word address = in.word();
  u32 offset = base + in.number();
  return [=](Warp& warp, Mask lanes) {
    Lanes<u32> targets = each([=](u32 x) { return (x + offset) / kInstructionBytes; }, warp.read(address));
    for (u32 lane : LanesOf{lanes}) {
      if (targets[lane] >= warp.block->kernel->code.size()) warp.fail(lane, "a jump out of the kernel");
      warp.set_aside(1u << lane, warp.ready, targets[lane]);
    }
    warp.set_aside(warp.running, warp.ready, warp.next);
  };
}

Action indirect_branch(Decoder& in) { return jump_through_register(in, in.location + kInstructionBytes); }

Action return_from_call(Decoder& in) {
  in.require({"REL"});
  in.require({"NODEC"});
  return jump_through_register(in, 0);
}

Action exit_thread(Decoder& in) {
  Predicate condition = in.predicate_or(Predicate{});
  return [=](Warp& warp, Mask lanes) { warp.running &= ~(lanes & warp.mask(condition)); };
}

// BSSY b notes the lanes that are together before a branch. They wait for each other at BSYNC b,
// except for those that leave by BREAK b.

Action note_convergence(Decoder& in) {
  ToWord to = in.to_word();
  take_target(in);
  return [=](Warp& warp, Mask lanes) { warp.write(to, lanes, broadcast(lanes)); };
}

Action await_convergence(Decoder& in) {
  u32 index = in.to_word().index;
  return [=](Warp& warp, Mask lanes) { warp.converge(lanes, index); };
}

Action leave_convergence(Decoder& in) {
  Predicate condition = in.predicate_or(Predicate{});
  u32 index = in.to_word().index;
  return [=](Warp& warp, Mask lanes) {
    Mask leaving = lanes & warp.mask(condition);
    warp.registers[index] = each([=](Mask members) { return members & ~leaving; }, warp.registers[index]);
  };
}

// BMOV.32.CLEAR RZ, b empties b, which the next BSSY would do here in any case.
Action clear_convergence(Decoder& in) {
  in.require({"32"});
  in.require({"CLEAR"});
  in.expect("RZ");
  return lanewise(in.to_word(), [] { return 0u; });
}

void order_warp_accesses(Warp& warp, Mask) {
  if (warp.block->races) warp.block->races->synchronize_warp(warp.index);
}

// Where the compiler knows that the lanes are together, all that it leaves of __syncwarp is a NOP.
Action no_operation(Decoder&) { return order_warp_accesses; }

// WARPSYNC.COLLECTIVE also names the end of the instructions that the lanes then run together.
Action synchronize_warp(Decoder& in) {
  Word members = in.has("ALL") ? Word{Word::kImmediate, kAllLanes} : in.word();
  if (in.has("COLLECTIVE")) take_target(in);
  return [=](Warp& warp, Mask lanes) {
    order_warp_accesses(warp, lanes);
    warp.write(ToWord{kWarpSyncRegister}, lanes, warp.read(members));
    warp.converge(lanes, kWarpSyncRegister);
  };
}

Action synchronize_block(Decoder& in) {
  in.require({"SYNC"});
  in.has("DEFER_BLOCKING");
  in.expect("0x0");
  return [](Warp& warp, Mask lanes) { warp.set_aside(lanes, warp.at_barrier, warp.next); };
}

Action ignore(Decoder&) { return nothing(); }

}  // namespace

const Rules kControlRules = {
    {"BRA", branch},
    {"CALL", branch},
    {"BRX", indirect_branch},
    {"RET", return_from_call},
    {"EXIT", exit_thread},
    {"BSSY", note_convergence},
    {"BSYNC", await_convergence},
    {"BREAK", leave_convergence},
    {"BMOV", clear_convergence},
    {"NOP", no_operation},
    {"WARPSYNC", synchronize_warp},
    {"BAR", synchronize_block},
    {"ENDCOLLECTIVE", ignore},
    {"YIELD", ignore},
};
