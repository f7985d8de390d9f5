// Loads, stores, atomics and fences. Each access is checked for alignment, bounds and races.
#include "races.h"
#include "rules.h"
#include "standin.h"

namespace {

// The size of an access. One of more than 4 bytes uses consecutive registers.
struct Width {
  u32 bytes;
  bool is_signed;
};

Width take_width(Decoder& in) {
  std::string_view name = in.choice({"U8", "S8", "U16", "S16", "64", "128"});
  if (name.empty()) return {4, false};
  if (name == "64") return {8, false};
  if (name == "128") return {16, false};
  return {name[1] == '8' ? 1u : 2u, name[0] == 'S'};
}

INLINE void check_alignment(const Warp& warp, const Access& access) {
  auto remainder = [&](u64 address) { return u32(address) & (access.bytes - 1); };
  Mask misaligned = access.lanes & mask_of(each(remainder, access.addresses));
  if (misaligned) warp.fail(first_lane(misaligned), "misaligned address");
}

// Checks an access to memory that has 32-bit addresses, from begin up to end.
INLINE void check_narrow(const Warp& warp, const Access& access, u32 begin, u32 end, const char* complaint) {
  check_alignment(warp, access);
  auto is_outside = [&](u64 address) { return u32{u32(address) < begin} | u32{u32(address) + u64{access.bytes} > end}; };
  Mask outside = access.lanes & mask_of(each(is_outside, access.addresses));
  if (outside) warp.fail(first_lane(outside), complaint);
}

// Each kind of memory is a struct, which takes its own modifiers. `locate` checks an access and returns
// each lane's place in the interpreter's memory. For a store it is also given the first word to be stored.

struct GlobalMemory {
  Coherence coherence;
  Range variables;

  // STRONG is a volatile access or the like. CONSTANT is a load through the read-only cache.
  explicit GlobalMemory(Decoder& in) : variables{in.cubin.variables().data(), in.cubin.variables().size()} {
    in.require({"E"});
    in.choice({"SYS", "GPU"});
    std::string_view kind = in.choice({"STRONG", "CONSTANT"});
    coherence = kind == "STRONG" ? Coherence::kStrong : kind == "CONSTANT" ? Coherence::kReadOnly : Coherence::kWeak;
  }

  Address take_address(Decoder& in) { return in.global_address(); }

  Lanes<char*> locate(Warp& warp, const Access& access, const Lanes<u32>* stored) const {
    check_alignment(warp, access);
    Lanes<char*> places = each([](u64 address) { return reinterpret_cast<char*>(address); }, access.addresses);
    Range allocation{};
    Mask unchanged = 0;
    for (u32 lane : LanesOf{access.lanes}) {
      if (!allocation.holds(places[lane], access.bytes)) allocation = allocation_of(places[lane]);
      bool inside = allocation.holds(places[lane], access.bytes) || variables.holds(places[lane], access.bytes);
      if (!inside) warp.fail(lane, "outside global memory");
      if (stored && access.bytes == 4 && memcmp(places[lane], &(*stored)[lane], 4) == 0) unchanged |= 1u << lane;
    }
    if (warp.block->races) warp.block->races->global_access(warp, access, coherence, unchanged);
    return places;
  }
};

struct SharedMemory {
  explicit SharedMemory(Decoder& in) { in.has("U"); }  // a hint that the lanes have few different addresses

  Address take_address(Decoder& in) { return in.narrow_address(); }

  Lanes<char*> locate(Warp& warp, const Access& access, const Lanes<u32>*) const {
    Block& block = *warp.block;
    check_narrow(warp, access, block.kernel->shared_begin, block.kernel->shared_end, "outside shared memory");
    if (block.races) block.races->shared_access(warp, access);
    return each([first = block.shared.data()](u64 address) { return first + u32(address); }, access.addresses);
  }
};

struct LocalMemory {
  explicit LocalMemory(Decoder& in) { in.has("LU"); }  // a hint that this is the value's last use

  Address take_address(Decoder& in) { return in.narrow_address(); }

  Lanes<char*> locate(Warp& warp, const Access& access, const Lanes<u32>*) const {
    check_narrow(warp, access, 0, kStackBytes, "outside the stack");
    return each([&](u32 lane, u64 address) { return warp.stacks[lane] + u32(address); }, lane_numbers(), access.addresses);
  }
};

struct ConstantMemory {
  u32 bank = 0;
  std::string_view contents;  // of any bank but 0

  explicit ConstantMemory(Decoder&) {}

  Address take_address(Decoder& in) {
    Address address = in.constant_address(bank);
    contents = in.cubin.constant_bank(bank, in.kernel);
    return address;
  }

  Lanes<const char*> locate(Warp& warp, const Access& access, const Lanes<u32>*) const {
    std::string_view constants = bank == 0 ? std::string_view(warp.block->parameters, kParameterBankBytes) : contents;
    check_narrow(warp, access, 0, constants.size(), "outside the constant bank");
    return each([=](u64 address) { return constants.data() + u32(address); }, access.addresses);
  }
};

// Loads kCount values of type T in each lane.
template <typename T, u32 kCount = 1, typename Places>
INLINE void copy_to_registers(Warp& warp, Mask lanes, ToWord to, const Places& places) {
  for (u32 lane : LanesOf{lanes}) {
    for (u32 i = 0; i < kCount; i++) warp.registers[to.index + i][lane] = reinterpret_cast<const T*>(places[lane])[i];
  }
}

template <typename Memory>
Action load(Decoder& in) {
  Memory memory(in);
  Width width = take_width(in);
  ToWord to = in.to_word();
  Address address = memory.take_address(in);
  return [=](Warp& warp, Mask lanes) {
    auto places = memory.locate(warp, {warp.read(address), lanes, width.bytes, Use::kRead}, nullptr);
    if (width.bytes == 4) return copy_to_registers<u32>(warp, lanes, to, places);
    if (width.bytes == 8) return copy_to_registers<u32, 2>(warp, lanes, to, places);
    if (width.bytes == 16) return copy_to_registers<u32, 4>(warp, lanes, to, places);
    if (width.bytes == 2 && width.is_signed) return copy_to_registers<int16_t>(warp, lanes, to, places);
    if (width.bytes == 2) return copy_to_registers<uint16_t>(warp, lanes, to, places);
    if (width.is_signed) return copy_to_registers<int8_t>(warp, lanes, to, places);
    return copy_to_registers<uint8_t>(warp, lanes, to, places);
  };
}

// Stores kCount values of type T from each lane.
template <typename T, u32 kCount = 1>
INLINE void copy_from_registers(Mask lanes, const Lanes<u32>* from, const Lanes<char*>& places) {
  for (u32 lane : LanesOf{lanes}) {
    for (u32 i = 0; i < kCount; i++) reinterpret_cast<T*>(places[lane])[i] = from[i][lane];
  }
}

template <typename Memory>
Action store(Decoder& in) {
  Memory memory(in);
  u32 bytes = take_width(in).bytes;
  Address address = memory.take_address(in);
  u32 first = in.to_word().index;
  return [=](Warp& warp, Mask lanes) {
    static const Lanes<u32> zeros[4] = {};
    const Lanes<u32>* from = first == kDiscardedRegister ? zeros : &warp.registers[first];
    Lanes<char*> places = memory.locate(warp, {warp.read(address), lanes, bytes, Use::kWrite}, from);
    if (bytes == 4) return copy_from_registers<u32>(lanes, from, places);
    if (bytes == 8) return copy_from_registers<u32, 2>(lanes, from, places);
    if (bytes == 16) return copy_from_registers<u32, 4>(lanes, from, places);
    if (bytes == 2) return copy_from_registers<uint16_t>(lanes, from, places);
    return copy_from_registers<uint8_t>(lanes, from, places);
  };
}

// Most loads of constants are of whole words at a fixed address, which any instruction could name as an operand.
Action load_constant(Decoder& in) {
  bool fixed_address = in.text_has("][0x");
  bool whole_words = in.text_has("LDC ") || in.text_has("LDC.64 ");
  if (!fixed_address || !whole_words) return load<ConstantMemory>(in);
  ToWord to = in.to_word();
  if (in.has("64")) return lanewise(ToPair{to.index}, [](u64 x) { return x; }, in.pair());
  return lanewise(to, [](u32 x) { return x; }, in.word());
}

// ATOMG PT, d, [address], a returns the old value in d, and RED [address], a returns nothing. There
// is no rule for floating-point atomics, whose results would depend on the order of the blocks.
Action atomic(Decoder& in) {
  GlobalMemory memory(in);
  bool wraps = in.require({"ADD", "INC"}) == "INC";
  ToWord to{kDiscardedRegister};
  if (in.opcode == "ATOMG") {
    in.expect("PT");
    to = in.to_word();
  }
  Address address = memory.take_address(in);
  Word a = in.word();
  return [=](Warp& warp, Mask lanes) {
    Lanes<char*> places = memory.locate(warp, {warp.read(address), lanes, 4, Use::kAtomic}, nullptr);
    Lanes<u32> operands = warp.read(a);
    for (u32 lane : LanesOf{lanes}) {
      u32& counter = *reinterpret_cast<u32*>(places[lane]);
      warp.registers[to.index][lane] = counter;
      if (wraps) {
        counter = counter >= operands[lane] ? 0 : counter + 1;
      } else {
        counter += operands[lane];
      }
    }
  };
}

// __threadfence is a MEMBAR, followed by instructions that wait for errors and empty the L1 cache.
Action fence(Decoder& in) {
  in.require({"SC", "ALL"});
  in.require({"GPU", "SYS"});
  return [](Warp& warp, Mask lanes) {
    if (warp.block->races) warp.block->races->fence(warp.index, lanes);
  };
}

Action wait_for_errors(Decoder&) { return nothing(); }

Action empty_cache(Decoder& in) {
  in.require({"IVALL"});
  return nothing();
}

}  // namespace

const Rules kMemoryRules = {
    {"LDG", load<GlobalMemory>},
    {"STG", store<GlobalMemory>},
    {"LDS", load<SharedMemory>},
    {"STS", store<SharedMemory>},
    {"LDL", load<LocalMemory>},
    {"STL", store<LocalMemory>},
    {"LDC", load_constant},
    {"ATOMG", atomic},
    {"RED", atomic},
    {"REDG", atomic},
    {"MEMBAR", fence},
    {"ERRBAR", wait_for_errors},
    {"CGAERRBAR", wait_for_errors},
    {"CCTL", empty_cache},
};
