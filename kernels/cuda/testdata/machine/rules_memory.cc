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

// Each kind of memory is a class. It lives for one instruction, and `locate` checks one lane's access.
// For a store, it is also given the new bytes.

class GlobalMemory {
 public:
  struct Options {
    Coherence coherence;
    Range variables;
  };

  // STRONG is a volatile access or the like. CONSTANT is a load through the read-only cache.
  static Options take_options(Decoder& in) {
    in.require({"E"});
    std::string_view kind = in.choice({"STRONG", "CONSTANT"});
    in.choice({"SYS", "GPU"});
    Coherence coherence = kind == "STRONG" ? Coherence::kStrong : kind == "CONSTANT" ? Coherence::kReadOnly : Coherence::kWeak;
    return {coherence, {in.cubin.variables().data(), in.cubin.variables().size()}};
  }

  static Address take_address(Decoder& in) { return in.global_address(); }

  GlobalMemory(Warp& warp, const Options& options) : warp_(warp), options_(options) {}

  char* locate(u32 lane, u64 address, u32 bytes, Use use, const void* stored = nullptr) {
    char* pointer = reinterpret_cast<char*>(address);
    if (!allocation_.holds(pointer, bytes)) {
      allocation_ = options_.variables.holds(pointer, bytes) ? options_.variables : allocation_of(pointer);
      if (!allocation_.holds(pointer, bytes)) warp_.fail(lane, "outside global memory");
    }
    if (Races* races = warp_.block->races) {
      if (use == Use::kWrite && memcmp(pointer, stored, bytes) == 0) use = Use::kRewrite;
      races->global_access(warp_, lane, address, bytes, use, options_.coherence);
    }
    return pointer;
  }

 private:
  Warp& warp_;
  const Options& options_;
  Range allocation_{};  // that of the last lane
};

class SharedMemory {
 public:
  struct Options {};

  static Options take_options(Decoder& in) {
    in.has("U");  // a hint that the lanes have few different addresses
    return {};
  }

  static Address take_address(Decoder& in) { return in.narrow_address(); }

  SharedMemory(Warp& warp, Options) : warp_(warp), block_(*warp.block) {}

  char* locate(u32 lane, u32 address, u32 bytes, Use use, const void* = nullptr) {
    if (address < block_.kernel->shared_begin || u64{address} + bytes > block_.kernel->shared_end) warp_.fail(lane, "outside shared memory");
    if (block_.races) block_.races->shared_access(warp_, lane, address, bytes, use);
    return &block_.shared[address];
  }

 private:
  Warp& warp_;
  Block& block_;
};

class LocalMemory {
 public:
  struct Options {};

  static Options take_options(Decoder& in) {
    in.has("LU");  // a hint that this is the value's last use
    return {};
  }

  static Address take_address(Decoder& in) { return in.narrow_address(); }

  LocalMemory(Warp& warp, Options) : warp_(warp) {}

  char* locate(u32 lane, u32 address, u32 bytes, Use, const void* = nullptr) {
    if (u64{address} + bytes > kStackBytes) warp_.fail(lane, "outside the stack");
    return &warp_.stacks[lane][address];
  }

 private:
  Warp& warp_;
};

void check_alignment(const Warp& warp, Mask lanes, const Lanes<u64>& addresses, u32 bytes) {
  Mask misaligned = lanes & mask_of(each([=](u64 address) { return u32(address) & (bytes - 1); }, addresses));
  if (misaligned) warp.fail(first_lane(misaligned), "misaligned address");
}

inline void copy_to_registers(Warp& warp, u32 lane, ToWord to, const char* from, Width width) {
  if (width.bytes == 1) {
    warp.registers[to.index][lane] = width.is_signed ? int8_t(*from) : u8(*from);
  } else if (width.bytes == 2) {
    uint16_t half;
    memcpy(&half, from, 2);
    warp.registers[to.index][lane] = width.is_signed ? int16_t(half) : half;
  } else {
    for (u32 i = 0; i < width.bytes / 4; i++) memcpy(&warp.registers[to.index + i][lane], from + 4 * i, 4);
  }
}

template <typename Memory>
Action load(Decoder& in) {
  auto options = Memory::take_options(in);
  Width width = take_width(in);
  ToWord to = in.to_word();
  Address address = Memory::take_address(in);
  return [=](Warp& warp, Mask lanes) {
    Memory memory(warp, options);
    Lanes<u64> addresses = warp.read(address);
    check_alignment(warp, lanes, addresses, width.bytes);
    for (u32 lane : LanesOf{lanes}) copy_to_registers(warp, lane, to, memory.locate(lane, addresses[lane], width.bytes, Use::kRead), width);
  };
}

template <typename Memory>
Action store(Decoder& in) {
  auto options = Memory::take_options(in);
  Width width = take_width(in);
  Address address = Memory::take_address(in);
  Word first = in.word();
  bool zero = first.kind != Word::kRegister;
  return [=](Warp& warp, Mask lanes) {
    Memory memory(warp, options);
    Lanes<u64> addresses = warp.read(address);
    check_alignment(warp, lanes, addresses, width.bytes);
    for (u32 lane : LanesOf{lanes}) {
      u32 words[4] = {};
      for (u32 i = 0; !zero && 4 * i < width.bytes; i++) words[i] = warp.registers[first.value + i][lane];
      memcpy(memory.locate(lane, addresses[lane], width.bytes, Use::kWrite, words), words, width.bytes);
    }
  };
}

// The address of a constant may differ between lanes, as when a parameter is an array.
Action load_constant(Decoder& in) {
  Width width = take_width(in);
  ToWord to = in.to_word();
  u32 bank;
  Address address = in.constant_address(bank);
  std::string_view fixed = in.cubin.constant_bank(bank, in.kernel);
  return [=](Warp& warp, Mask lanes) {
    std::string_view constants = bank == 0 ? std::string_view(warp.block->parameters, kParameterBankBytes) : fixed;
    Lanes<u64> addresses = warp.read(address);
    check_alignment(warp, lanes, addresses, width.bytes);
    for (u32 lane : LanesOf{lanes}) {
      u32 offset = addresses[lane];
      if (u64{offset} + width.bytes > constants.size()) warp.fail(lane, "outside the constant bank");
      copy_to_registers(warp, lane, to, &constants[offset], width);
    }
  };
}

// ATOMG PT, d, [address], a returns the old value in d, and RED [address], a returns nothing. There
// is no rule for floating-point atomics, whose results would depend on the order of the blocks.
Action atomic(Decoder& in) {
  auto options = GlobalMemory::take_options(in);
  bool wraps = in.require({"ADD", "INC"}) == "INC";
  ToWord to{kDiscardedRegister};
  if (in.opcode == "ATOMG") {
    in.expect("PT");
    to = in.to_word();
  }
  Address address = in.global_address();
  Word a = in.word();
  return [=](Warp& warp, Mask lanes) {
    GlobalMemory memory(warp, options);
    Lanes<u64> addresses = warp.read(address);
    Lanes<u32> operands = warp.read(a);
    check_alignment(warp, lanes, addresses, 4);
    for (u32 lane : LanesOf{lanes}) {
      u32* counter = reinterpret_cast<u32*>(memory.locate(lane, addresses[lane], 4, Use::kAtomic));
      u32 old = *counter;
      *counter = !wraps ? old + operands[lane] : old >= operands[lane] ? 0 : old + 1;
      warp.registers[to.index][lane] = old;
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
