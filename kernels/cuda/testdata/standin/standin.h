// A stand-in for the CUDA driver, for tests only. It is not a GPU: it runs the
// product's kernel source on the CPU, under the product's real host code. It
// cannot show speed, races between blocks, or anything about machine code.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

struct Dim {
  unsigned x, y, z;
};

// A kernel with its arguments copied, ready for one thread to run.
struct Call {
  std::function<void()> run;
  std::vector<const void*> pointers;
};

using Binder = Call (*)(void** arguments);

// Returns null for a kernel that the source does not define.
Binder find_kernel(const char* name);

// Returns false if some threads of a block skipped a barrier that others reached.
bool run_grid(const Call& call, unsigned blocks, unsigned threads);

extern const unsigned kMaxThreads;  // the kernels' launch bound

// Puts a library's work on a stream, to run once. Returns false if the driver refuses.
bool enqueue_call(struct CUstream_st* stream, const Call& call);
