// How the lanes of a warp part at branches and meet again.
#include "warp.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

void Warp::set_aside(Mask lanes, Mask& set, u32 instruction) {
  for (u32 lane : LanesOf{lanes}) resume[lane] = instruction;
  running &= ~lanes;
  set |= lanes;
}

void Warp::jump(Mask lanes, u32 instruction) {
  if (instruction >= block->kernel->code.size()) fail(first_lane(lanes), "a jump out of the kernel");
  if (lanes == running) {
    next = instruction;
    return;
  }
  set_aside(lanes, ready, instruction);
  set_aside(running, ready, next);
}

void Warp::converge(Mask lanes, u32 register_index) {
  if (lanes == live()) return;
  for (u32 lane : LanesOf{lanes}) awaited[lane] = register_index;
  set_aside(lanes, converging, next);
}

bool Warp::schedule() {
  // A lane stops waiting once all the lanes that it waits for have either arrived or exited.
  Mask released = 0;
  for (u32 lane : LanesOf{converging}) {
    u32 own = awaited[lane];
    Mask arrived = converging & mask_of(each([=](u32 other) { return u32{other == own}; }, awaited));
    Mask missing = registers[own][lane] & live() & ~arrived;
    if (!missing) released |= 1u << lane;
  }
  converging &= ~released;
  ready |= released;
  if (!ready) return false;

  // The lanes that are furthest behind go first.
  next = ~0u;
  for (u32 lane : LanesOf{ready}) next = std::min(next, resume[lane]);
  running = ready & mask_of(each([&](u32 instruction) { return u32{instruction == next}; }, resume));
  ready &= ~running;
  return true;
}

void Warp::fail(u32 lane, const std::string& why) const {
  const Kernel& kernel = *block->kernel;
  std::string place = ", block " + std::to_string(block->index) + ", thread " + std::to_string(thread(lane));
  stop(why + ", in " + kernel.name + place + ", at " + kernel.code[next - 1].text);
}

void stop(const std::string& message) {
  fprintf(stderr, "SASS: %s\n", message.c_str());
  _Exit(3);
}
