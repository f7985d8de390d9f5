// Finds the data races of one launch. Two accesses race if they touch the same byte, one of them
// writes, and nothing orders them. That does not depend on the order in which they ran here.
//
// These order an access before a later one:
//
//  - both are made by the same thread;
//  - both are in the same warp, with a __syncwarp between them;
//  - both are in the same block, with a __syncthreads between them;
//  - they are in different blocks, and between them come, in order: a __threadfence and an atomic in the
//    first block, and an atomic on the same counter in the second. The later access must then either
//    follow another __threadfence or be volatile. This is how the last block may finish a sum.
#pragma once

#include <bitset>
#include <vector>

#include "shadow.h"
#include "warp.h"

enum class Use { kRead, kWrite, kAtomic };

// What one instruction does to memory.
struct Access {
  Lanes<u64> addresses;
  Mask lanes;
  u32 bytes;
  Use use;
};

enum class Coherence { kWeak, kStrong, kReadOnly };

class Races {
 public:
  explicit Races(u32 threads) : threads_(threads) {}

  void begin_block();
  void synchronize_block() { barrier_time_ = ++now_; }
  void synchronize_warp(u32 warp) { warp_times_[warp] = ++now_; }
  void fence(u32 warp, Mask lanes);

  // These fail the warp if an access is in a race. `unchanged` has the lanes that store the value which is already there.
  void shared_access(const Warp& warp, const Access& access);
  void global_access(const Warp& warp, const Access& access, Coherence coherence, Mask unchanged);

 private:
  static constexpr u32 kMostThreads = 1024;
  static constexpr u8 kSeveral = 0xff;

  // Who made an access, and when. Time advances at each synchronisation, and 0 means never.
  // Reads that are not ordered among themselves share a stamp, with kSeveral as its lane or also as its warp.
  struct Stamp {
    u32 time;
    u8 warp, lane;
    bool atomic, strong;
  };

  struct SharedHistory {
    Stamp write, read;
  };

  struct GlobalHistory {
    Stamp write, read;
    Stamp first_block_read;  // the read of the first block that made one, once a later block has read too
  };

  // A thread's last fence, and the last synchronisations of its block and of its warp before that.
  struct Fence {
    u32 time, barrier_time, warp_time;
  };

  // An atomic publishes each thread's accesses up to some time, to the blocks that use its counter later.
  struct Release {
    u64 counter;
    std::vector<u32> published_before;
  };

  struct BlockRecord {
    u32 begin_time;
    std::vector<Release> releases;
  };

  // An atomic of the running block, and the fences that have followed it.
  struct Acquire {
    u64 counter;
    Stamp atomic;
    Stamp first_fence;
    std::bitset<kMostThreads> has_fenced;
  };

  bool ordered_in_block(Stamp earlier, Stamp later) const;
  bool ordered_across_blocks(Stamp earlier, Stamp later) const;
  bool ordered(Stamp earlier, Stamp later) const;
  bool published(const Release& release, Stamp stamp) const;
  void add_read(Stamp& reads, Stamp read) const;
  void read_shared(const Warp& warp, const Access& access);
  void read_global(const Warp& warp, const Access& access, Coherence coherence);
  void add_atomic(u64 counter, Stamp atomic);

  u32 threads_;
  u32 now_ = 0;
  u32 barrier_time_ = 0;
  u32 warp_times_[kMostThreads / kLanes] = {};
  std::vector<Fence> fences_;
  std::vector<Acquire> acquires_;
  std::vector<BlockRecord> blocks_;
  Shadow<SharedHistory> shared_;
  Shadow<GlobalHistory> global_;
};
