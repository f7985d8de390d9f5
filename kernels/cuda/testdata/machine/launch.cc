// What the stand-in driver calls to find a kernel and to run it.
//
// SASS_TRACE=1 prints a line for each launch. SASS_NORACE=1 skips the checks of races.h.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>

#include "module.h"
#include "races.h"
#include "standin.h"

const unsigned kMaxThreads = 256;

namespace {

bool is_set(const char* variable) { return getenv(variable) && atoi(getenv(variable)); }

// Offsets in constant bank 0, which the driver fills in. The two sizes each have an x, a y and a z.
constexpr u32 kBlockSize = 0x0;
constexpr u32 kGridSize = 0xc;
constexpr u32 kStackPointer = 0x28;

struct Launch {
  const Kernel* kernel;
  std::string bank;
};

// A Call does not run a thread, as it does with the kernels' source. It only leaves its launch here.
Launch pending;

// gorgonia.org/cu passes the arguments in consecutive slots of 8 bytes.
Call bind(const Kernel& kernel, const std::vector<Parameter>& parameters, void** arguments) {
  Launch launch{&kernel, std::string(kParameterBankBytes, 0)};
  for (size_t i = 0; i < parameters.size(); i++) {
    if (arguments[i] != static_cast<u64*>(arguments[0]) + i) stop("too few arguments, in " + kernel.name);
    i64 slot = *static_cast<i64*>(arguments[i]);
    bool fits = parameters[i].bytes != 4 || slot == u32(slot) || slot == i32(slot);
    if (!fits) stop("an argument does not fit its parameter, in " + kernel.name);
    memcpy(&launch.bank[parameters[i].offset], arguments[i], parameters[i].bytes);
  }
  return {[=] { pending = launch; }, {}};
}

// All but the last two count instructions that are issued to a warp, however many of its lanes take part.
struct Counts {
  u64 instructions = 0;
  u64 multiply_adds = 0;
  u64 shared_accesses = 0;
  u64 longest_warp = 0;
  u64 most_barriers = 0;
};

void print_launch(const Kernel& kernel, u32 blocks, u32 threads, const Counts& counts) {
  fprintf(stderr, "LAUNCH %-17s blocks %5u threads %3u warp_instr %9lu longest_warp %6lu lds_sts %8lu barriers %lu ffma %lu\n",
          kernel.name.c_str(), blocks, threads, counts.instructions, counts.longest_warp, counts.shared_accesses,
          counts.most_barriers, counts.multiply_adds);
}

// Runs a warp until each of its lanes has exited or must wait.
void run_warp(Warp& warp, Counts& counts) {
  const Instruction* code = warp.block->kernel->code.data();
  while (warp.schedule()) {
    while (warp.running) {
      const Instruction& instruction = code[warp.next++];
      warp.issued++;
      Mask lanes = warp.running & warp.mask(instruction.guard);
      if (!lanes) continue;
      counts.multiply_adds += instruction.multiply_add;
      counts.shared_accesses += instruction.shared_access;
      instruction.action(warp, lanes);
    }
  }
}

Mask lanes_of(const Warp& warp, u32 threads) {
  u32 count = threads - warp.thread(0);
  return count >= kLanes ? kAllLanes : (1u << count) - 1;
}

// Lets the threads past a barrier, which all of them must have reached. Returns false if they have all exited.
bool pass_barrier(const std::vector<Warp*>& warps, u32 threads) {
  auto waiting = std::find_if(warps.begin(), warps.end(), [](const Warp* warp) { return warp->live(); });
  if (waiting == warps.end()) return false;
  u32 barrier = (*waiting)->resume[first_lane((*waiting)->live())];
  for (Warp* warp : warps) {
    Mask arrived = warp->at_barrier & mask_of(each([=](u32 resume) { return u32{resume == barrier}; }, warp->resume));
    Mask missing = lanes_of(*warp, threads) & ~arrived;
    if (missing) {
      warp->next = barrier;
      warp->fail(first_lane(missing), "divergent barrier");
    }
    std::swap(warp->ready, warp->at_barrier);
  }
  return true;
}

void run_block(Block& block, const std::vector<Warp*>& warps, u32 threads, Counts& counts) {
  block.shared.assign(block.kernel->shared_end, '\xff');  // NaN
  if (block.races) block.races->begin_block();
  for (Warp* warp : warps) {
    warp->ready = lanes_of(*warp, threads);
    warp->resume = broadcast(0u);
    warp->issued = 0;
  }
  for (u64 barriers = 0;; barriers++) {
    for (Warp* warp : warps) run_warp(*warp, counts);
    counts.most_barriers = std::max(counts.most_barriers, barriers);
    if (!pass_barrier(warps, threads)) break;
    if (block.races) block.races->synchronize_block();
  }
  for (Warp* warp : warps) {
    counts.instructions += warp->issued;
    counts.longest_warp = std::max(counts.longest_warp, warp->issued);
  }
}

// Returns enough warps for a block, with poison in their registers.
std::vector<Warp*> prepare_warps(Block& block, u32 threads) {
  static Warp all[kMaxThreads / kLanes];
  std::vector<Warp*> warps;
  for (u32 i = 0; i * kLanes < threads; i++) {
    Warp& warp = all[i];
    warp.block = &block;
    warp.index = i;
    std::fill_n(warp.registers, kRegisters, broadcast(kPoison));
    warp.predicates[kTrue] = kAllLanes;
    warps.push_back(&warp);
  }
  return warps;
}

}  // namespace

const Binder* find_kernel(const char* name) {
  if (!getenv("SASS_FOLDER")) stop("SASS_FOLDER is not set: use scripts/machine-code.sh");
  static const Module module(getenv("SASS_FOLDER"));
  static std::map<std::string, Binder> binders;
  if (!binders.count(name)) {
    std::optional<Kernel> kernel = module.decode(name);
    if (!kernel) return nullptr;
    binders[name] = [kernel = std::move(*kernel), parameters = module.cubin.parameters(name)](void** arguments) {
      return bind(kernel, parameters, arguments);
    };
  }
  return &binders[name];
}

bool run_grid(const Call& call, unsigned blocks, unsigned threads) {
  call.run();
  const Dim block_size{threads, 1, 1};
  const Dim grid_size{blocks, 1, 1};
  memcpy(&pending.bank[kBlockSize], &block_size, sizeof block_size);
  memcpy(&pending.bank[kGridSize], &grid_size, sizeof grid_size);
  memcpy(&pending.bank[kStackPointer], &kStackBytes, sizeof kStackBytes);

  auto races = is_set("SASS_NORACE") ? nullptr : std::make_unique<Races>(threads);
  Block block{pending.kernel, 0, pending.bank.data(), {}, races.get()};
  std::vector<Warp*> warps = prepare_warps(block, threads);
  Counts counts;
  for (; block.index < blocks; block.index++) run_block(block, warps, threads, counts);

  if (is_set("SASS_TRACE")) print_launch(*block.kernel, blocks, threads, counts);
  return true;
}
