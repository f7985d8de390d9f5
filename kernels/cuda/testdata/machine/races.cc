#include "races.h"

#include <algorithm>
#include <cstdio>
#include <set>

namespace {

constexpr char kTwoWrites[] = "race: two writes";
constexpr char kReadAfterWrite[] = "race: a read of another thread's write";
constexpr char kWriteAfterRead[] = "race: a write over another thread's read";
constexpr char kStaleRead[] = "a read-only load of what this launch wrote";

// The compiler may widen a load over words that it then does not use, so this is not an error. Those words hold NaN.
void warn_of_partial_read(const Kernel& kernel) {
  static std::set<const Kernel*> warned;
  bool first_time = warned.insert(&kernel).second;
  if (first_time) fprintf(stderr, "SASS: warning: %s reads partly unwritten shared memory\n", kernel.name.c_str());
}

}  // namespace

void Races::begin_block() {
  synchronize_block();
  blocks_.push_back({now_, {}});
  fences_.clear();
  acquires_.clear();
  shared_.clear();
}

inline bool Races::ordered_in_block(Stamp earlier, Stamp later) const {
  if (earlier.time < barrier_time_) return true;
  if (earlier.warp != later.warp) return false;
  return earlier.lane == later.lane || earlier.time < warp_times_[later.warp];
}

inline bool Races::ordered(Stamp earlier, Stamp later) const {
  if (earlier.time == 0) return true;
  return earlier.time < blocks_.back().begin_time ? ordered_across_blocks(earlier, later) : ordered_in_block(earlier, later);
}

bool Races::published(const Release& release, Stamp stamp) const {
  if (stamp.lane != kSeveral) return stamp.time < release.published_before[stamp.warp * kLanes + stamp.lane];
  for (u32 thread = 0; thread < threads_; thread++) {
    bool took_part = stamp.warp == kSeveral || stamp.warp == thread / kLanes;
    if (took_part && stamp.time >= release.published_before[thread]) return false;
  }
  return true;
}

bool Races::ordered_across_blocks(Stamp earlier, Stamp later) const {
  auto began_after = [](u32 time, const BlockRecord& block) { return time < block.begin_time; };
  const BlockRecord& block = *std::prev(std::upper_bound(blocks_.begin(), blocks_.end(), earlier.time, began_after));
  for (const Acquire& acquire : acquires_) {
    bool own_fence = acquire.has_fenced[later.warp * kLanes + later.lane];
    bool other_fence = acquire.first_fence.time != 0 && ordered_in_block(acquire.first_fence, later);
    bool bypasses_cache = later.strong && ordered_in_block(acquire.atomic, later);
    if (!own_fence && !other_fence && !bypasses_cache) continue;
    for (const Release& release : block.releases) {
      if (release.counter == acquire.counter && published(release, earlier)) return true;
    }
  }
  return false;
}

void Races::fence(u32 warp, Mask lanes) {
  now_++;
  fences_.resize(threads_);
  for (u32 lane : LanesOf{lanes}) {
    u32 thread = warp * kLanes + lane;
    fences_[thread] = {now_, barrier_time_, warp_times_[warp]};
    Stamp stamp{now_, u8(warp), u8(lane)};
    for (Acquire& acquire : acquires_) {
      if (!ordered_in_block(acquire.atomic, stamp)) continue;
      acquire.has_fenced[thread] = true;
      if (acquire.first_fence.time == 0) acquire.first_fence = stamp;
    }
  }
}

// An atomic publishes whatever is ordered before a fence that is itself ordered before the atomic.
void Races::add_atomic(u64 counter, Stamp atomic) {
  acquires_.push_back({counter, atomic, {}, {}});
  if (fences_.empty()) return;
  std::vector<u32> before(threads_);
  u32 of_block = 0;
  u32 of_warp[kMostThreads / kLanes] = {};
  for (u32 thread = 0; thread < threads_; thread++) {
    const Fence& fence = fences_[thread];
    u32 warp = thread / kLanes;
    if (!ordered_in_block({fence.time, u8(warp), u8(thread % kLanes)}, atomic)) continue;
    before[thread] = fence.time;
    of_warp[warp] = std::max(of_warp[warp], fence.warp_time);
    of_block = std::max(of_block, fence.barrier_time);
  }
  for (u32 thread = 0; thread < threads_; thread++) {
    before[thread] = std::max({before[thread], of_warp[thread / kLanes], of_block});
  }
  blocks_.back().releases.push_back({counter, before});
}

// A read takes the place of those that are ordered before it, and is merged with any others.
inline void Races::add_read(Stamp& reads, Stamp read) const {
  bool merges = !ordered_in_block(reads, read);
  reads.time = read.time;
  reads.lane = merges ? kSeveral : read.lane;
  reads.warp = merges && reads.warp != read.warp ? kSeveral : read.warp;
}

void Races::read_shared(const Warp& warp, const Access& access) {
  for (u32 lane : LanesOf{access.lanes}) {
    Stamp read{now_, u8(warp.index), u8(lane)};
    bool any_written = false;
    bool all_written = true;
    for (SharedHistory& history : shared_.at(u32(access.addresses[lane]), access.bytes)) {
      any_written |= history.write.time != 0;
      all_written &= history.write.time != 0;
      if (!ordered_in_block(history.write, read)) warp.fail(lane, kReadAfterWrite);
      add_read(history.read, read);
    }
    if (!any_written) warp.fail(lane, "a read of unwritten shared memory");
    if (!all_written) warn_of_partial_read(*warp.block->kernel);
  }
}

void Races::shared_access(const Warp& warp, const Access& access) {
  if (access.use == Use::kRead) return read_shared(warp, access);
  for (u32 lane : LanesOf{access.lanes}) {
    Stamp write{now_, u8(warp.index), u8(lane)};
    for (SharedHistory& history : shared_.at(u32(access.addresses[lane]), access.bytes)) {
      if (!ordered_in_block(history.write, write)) warp.fail(lane, kTwoWrites);
      if (!ordered_in_block(history.read, write)) warp.fail(lane, kWriteAfterRead);
      history.write = write;
    }
  }
}

void Races::read_global(const Warp& warp, const Access& access, Coherence coherence) {
  for (u32 lane : LanesOf{access.lanes}) {
    Stamp read{now_, u8(warp.index), u8(lane), false, coherence == Coherence::kStrong};
    for (GlobalHistory& history : global_.at(access.addresses[lane], access.bytes)) {
      if (!ordered(history.write, read)) warp.fail(lane, kReadAfterWrite);
      if (coherence == Coherence::kReadOnly && history.write.time != 0) warp.fail(lane, kStaleRead);
      bool last_read_is_foreign = history.read.time < blocks_.back().begin_time;
      if (last_read_is_foreign && history.first_block_read.time == 0) history.first_block_read = history.read;
      add_read(history.read, read);
    }
  }
}

void Races::global_access(const Warp& warp, const Access& access, Coherence coherence, Mask unchanged) {
  if (access.use == Use::kRead) return read_global(warp, access, coherence);
  // Any number of the update's threads may store the same value, to say that a weight has overflowed.
  Mask excused = warp.block->kernel->name.rfind("update", 0) == 0 ? unchanged : 0;
  for (u32 lane : LanesOf{access.lanes}) {
    // No cache can make a write come too early, so after an atomic it needs no fence.
    Stamp write{now_, u8(warp.index), u8(lane), access.use == Use::kAtomic, true};
    for (GlobalHistory& history : global_.at(access.addresses[lane], access.bytes)) {
      bool harmless = (excused >> lane & 1) || (write.atomic && history.write.atomic);
      if (!harmless && !ordered(history.write, write)) warp.fail(lane, kTwoWrites);
      if (!ordered(history.read, write) || !ordered(history.first_block_read, write)) warp.fail(lane, kWriteAfterRead);
      history.write = write;
    }
    if (write.atomic) add_atomic(access.addresses[lane], write);
  }
}
