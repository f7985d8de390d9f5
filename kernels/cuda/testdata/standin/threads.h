// Runs the threads of a block as fibers. A fiber runs until it must wait for other threads.
#pragma once

#include <cstdint>
#include <cstring>
#include <iterator>

#include "standin.h"

namespace {

constexpr unsigned kLanes = 32;  // the threads of a warp

Dim threadIdx, blockIdx, blockDim, gridDim;

// Saves the callee-saved registers and switches stacks; swapcontext is far slower.
extern "C" void standin_switch(void** from, void* to);
asm(R"(
  .text
  .globl standin_switch
  .hidden standin_switch
standin_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

enum class State { kReady, kWaitingForWarp, kWaitingForBlock, kFinished };

struct Fiber {
  void* stack_pointer;
  State state;
  unsigned mask;     // the lanes that it is waiting for
  uint64_t offered;  // what it gives to those lanes
  alignas(16) void* stack[4096 + 8];
};

Fiber fibers[1024];
void* scheduler;
const Call* running;

// What each lane of the running warp offered at its last meeting, and the lanes that had not finished by then.
uint64_t exchanged[kLanes];
unsigned live_lanes;

void suspend(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  standin_switch(&fiber.stack_pointer, scheduler);
}

// Waits for the lanes of mask, whose values are then in exchanged. Returns the lanes that took part.
unsigned exchange(unsigned mask, uint64_t value) {
  fibers[threadIdx.x].mask = mask;
  fibers[threadIdx.x].offered = value;
  suspend(State::kWaitingForWarp);
  return mask & live_lanes;
}

void fiber_main() {
  running->run();
  suspend(State::kFinished);
}

// Returns a mask of the fibers, among warp[lanes], that meet the condition.
template <typename Condition>
unsigned lanes_where(const Fiber* warp, unsigned lanes, Condition condition) {
  unsigned mask = 0;
  for (unsigned lane = 0; lane < lanes; lane++) {
    if (condition(warp[lane])) mask |= 1u << lane;
  }
  return mask;
}

// Releases each group of lanes whose members have all arrived. Returns false if there was none.
bool release_lanes(Fiber* warp, unsigned lanes) {
  live_lanes = lanes_where(warp, lanes, [](const Fiber& f) { return f.state != State::kFinished; });
  bool released = false;
  for (unsigned first = 0; first < lanes; first++) {
    if (warp[first].state != State::kWaitingForWarp) continue;
    unsigned mask = warp[first].mask;
    auto waits_with_it = [=](const Fiber& f) { return f.state == State::kWaitingForWarp && f.mask == mask; };
    unsigned arrived = lanes_where(warp, lanes, waits_with_it);
    if (arrived != (mask & live_lanes)) continue;
    for (unsigned lane = 0; lane < lanes; lane++) {
      if (!(arrived >> lane & 1)) continue;
      exchanged[lane] = warp[lane].offered;
      warp[lane].state = State::kReady;
    }
    released = true;
  }
  return released;
}

// Runs the warp that begins at thread first, until none of its lanes can go on.
void run_warp(unsigned first, bool backwards) {
  unsigned lanes = blockDim.x - first < kLanes ? blockDim.x - first : kLanes;
  do {
    for (unsigned i = 0; i < lanes; i++) {
      threadIdx.x = first + (backwards ? lanes - 1 - i : i);
      Fiber& fiber = fibers[threadIdx.x];
      if (fiber.state == State::kReady) standin_switch(&scheduler, fiber.stack_pointer);
    }
  } while (release_lanes(fibers + first, lanes));
}

// Runs the block blockIdx. Returns false if some threads wait for others that will never come.
bool run_block(const Call& call) {
  running = &call;
  unsigned threads = blockDim.x;
  for (unsigned t = 0; t < threads; t++) {
    void** top = std::end(fibers[t].stack);
    top[-2] = reinterpret_cast<void*>(fiber_main);  // returned to, after six registers
    fibers[t].stack_pointer = top - 8;
  }
  unsigned warps = (threads + kLanes - 1) / kLanes;
  for (unsigned round = blockIdx.x;; round++) {
    for (unsigned t = 0; t < threads; t++) fibers[t].state = State::kReady;
    // The order of threads alternates, so that a missing barrier shows either way round.
    bool backwards = round % 2;
    for (unsigned w = 0; w < warps; w++) run_warp(kLanes * (backwards ? warps - 1 - w : w), backwards);
    for (unsigned t = 0; t < threads; t++) {
      if (fibers[t].state == State::kWaitingForWarp || fibers[t].state != fibers[0].state) return false;
    }
    if (fibers[0].state == State::kFinished) return true;
  }
}

}  // namespace
