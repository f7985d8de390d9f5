// A stand-in for the CUDA driver, for tests only. It is not a GPU: it runs the
// product's kernel source on the CPU, under the product's real host code. It
// cannot show speed, races between blocks, or anything about machine code.
// For the last two, ../machine takes the place of kernels.cc.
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

using Binder = std::function<Call(void** arguments)>;

// Returns null for a kernel that the source does not define.
const Binder* find_kernel(const char* name);

// Returns false if some threads of a block skipped a barrier that others reached.
bool run_grid(const Call& call, unsigned blocks, unsigned threads);

extern const unsigned kMaxThreads;  // the kernels' launch bound

struct Range {
  const char* start;
  size_t size;

  bool holds(const char* p, size_t bytes) const { return p >= start && p <= start + size && bytes <= size_t(start + size - p); }
};

// Returns the allocation of device or pinned memory that p is in, or else an empty range. Only a running kernel may call it.
Range allocation_of(const char* p);

// Puts a library's work on a stream, to run once. Returns false if the driver refuses.
bool enqueue_call(struct CUstream_st* stream, const Call& call);
