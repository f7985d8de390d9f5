// The driver calls that the product makes, stricter than the real ones:
//
//  - new memory holds NaN, lies between guards, and cannot be touched by the host;
//  - stream work waits for a synchronising call, which runs only what it waits for, so a
//    missing wait or event reads stale data;
//  - pinned memory that changes while a copy from it is queued is an error;
//  - a context that is released with memory, an event or a graph still allocated is an error;
//  - a thread that is capturing a graph may only launch into it;
//  - waiting for the whole device fails while any stream is capturing, and spoils that capture.
//
// It has two devices, with the UUIDs GPU-aaaa0000 and GPU-bbbb1111. STANDIN_MEMORY
// sets their size in bytes, and STANDIN_VERSION the driver's version.
// STANDIN_CAPABILITY sets the major number of their compute capability. With
// STANDIN_WRONG=1 every copy to the host has a wrong value. STANDIN_UNUSABLE is
// a number of bytes that are reported as free but cannot be allocated, as when memory
// is fragmented or another process takes it first.
//
// A GPU may also run work sooner than a program expects. With STANDIN_EAGER=copies, each copy to
// or from the host runs as soon as it is queued, after only what it was told to follow.
// STANDIN_EAGER=kernels does the same for kernels. STANDIN_LOG names a file that gets a line for
// each kernel that runs, each copy to or from the host, and each wait of the host's.
#include <cuda.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <utility>

#include "standin.h"

using Work = std::deque<std::function<CUresult()>>;

struct CUstream_st {
  Work queue;
  Work* captured;  // while a capture is under way
  bool invalidated;
  size_t done;  // This many pieces of work have left the queue.

  size_t end() const { return done + queue.size(); }
};

// An event stands for the work that its stream had when it was last recorded.
struct CUevent_st {
  CUstream stream;
  size_t position;
};

namespace {

constexpr size_t kPage = 4096;
constexpr unsigned char kPoison = 0xff;

std::mutex lock;
bool started;
std::vector<int> visible;
int retained;
CUresult sticky;  // a fault spoils the context for good
char context_object, module_object;
thread_local bool current, capturing;

using Ranges = std::map<const char*, size_t>;
Ranges device_memory, pinned_memory;
size_t used;
std::set<CUstream> streams;
std::set<CUevent> events;
std::map<CUfunction, std::string> kernel_names;
std::set<Work*> graphs;  // both captured and instantiated

size_t setting(const char* name, size_t fallback) { return getenv(name) ? strtoull(getenv(name), nullptr, 10) : fallback; }
size_t capacity() { return setting("STANDIN_MEMORY", size_t{2} << 30); }

void log_line(const std::string& line) {
  if (const char* path = getenv("STANDIN_LOG")) std::ofstream(path, std::ios::app) << line << '\n';
}

CUresult refuse(CUresult result, const char* why) {
  fprintf(stderr, "stand-in driver: %s\n", why);
  return result;
}

bool within(const Ranges& ranges, const void* start, size_t bytes) {
  auto p = static_cast<const char*>(start);
  auto after = ranges.upper_bound(p);
  return after != ranges.begin() && p + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// An allocation has a page of guard bytes before it and at least one after, and
// beyond each a page that faults.
size_t guarded(size_t bytes) { return (bytes + kPage - 1) / kPage * kPage + 2 * kPage; }

void protect(int access) {
  for (auto [start, bytes] : device_memory) mprotect(const_cast<char*>(start) - kPage, guarded(bytes), access);
}

bool guards_intact() {
  auto poisoned = [](const char* from, const char* to) {
    return std::all_of(from, to, [](unsigned char c) { return c == kPoison; });
  };
  return std::all_of(device_memory.begin(), device_memory.end(), [&](auto a) {
    return poisoned(a.first - kPage, a.first) && poisoned(a.first + a.second, a.first - kPage + guarded(a.second));
  });
}

// Runs a stream's work up to a position. That may run work of the streams that it waits for.
CUresult run_until(CUstream stream, size_t position) {
  while (stream->done < position) {
    auto work = std::move(stream->queue.front());
    stream->queue.pop_front();
    stream->done++;
    if (!sticky) sticky = work();
  }
  return sticky;
}

// Like run_until, but opens the device's memory meanwhile.
CUresult drain(CUstream stream, size_t position) {
  if (stream->done >= position) return sticky;
  protect(PROT_READ | PROT_WRITE);
  run_until(stream, position);
  if (!sticky && !guards_intact()) sticky = refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel wrote outside an allocation");
  protect(PROT_NONE);
  return sticky;
}

// Runs a stream's work now, if STANDIN_EAGER names that kind of work. A later call reports any fault.
void hurry(const std::string& kind, CUstream stream) {
  const char* eager = getenv("STANDIN_EAGER");
  if (eager && eager == kind && !stream->captured) drain(stream, stream->end());
}

// run is given the call once its pointers have been checked.
void enqueue(CUstream stream, const Call& call, std::function<CUresult(const Call&)> run) {
  (stream->captured ? *stream->captured : stream->queue).push_back([=] {
    for (const void* p : call.pointers) {
      if (p && !within(device_memory, p, 1) && !within(pinned_memory, p, 1)) {
        return refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "an argument is neither device memory nor pinned");
      }
    }
    return run(call);
  });
  hurry("kernels", stream);
}

int device_named(const std::string& entry) {
  const std::string uuids[] = {"GPU-aaaa0000", "GPU-bbbb1111"};
  for (int i = 0; i < 2; i++) {
    if (entry == std::to_string(i) || (entry.size() > 4 && uuids[i].rfind(entry, 0) == 0)) return i;
  }
  return -1;
}

}  // namespace

#define STARTED                  \
  std::lock_guard holding(lock); \
  if (!started) return refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded")
#define CAPTURABLE                                                                                   \
  STARTED;                                                                                           \
  if (!current || !retained) return refuse(CUDA_ERROR_INVALID_CONTEXT, "no context on this thread"); \
  if (sticky) return sticky
#define IN_CONTEXT \
  CAPTURABLE;      \
  if (capturing) return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture")
#define REQUIRE(condition) \
  if (!(condition)) return refuse(CUDA_ERROR_INVALID_VALUE, "required: " #condition)

CUresult cuInit(unsigned flags) {
  std::lock_guard holding(lock);
  REQUIRE(flags == 0);
  std::istringstream list(getenv("CUDA_VISIBLE_DEVICES") ? getenv("CUDA_VISIBLE_DEVICES") : "0,1");
  visible.clear();
  for (std::string entry; std::getline(list, entry, ',') && device_named(entry) >= 0;) visible.push_back(device_named(entry));
  started = !visible.empty();
  return started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("STANDIN_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult, const char** name) {
  *name = "a stand-in error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  STARTED;
  *count = visible.size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  STARTED;
  *device = ordinal;
  return unsigned(ordinal) < visible.size() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  STARTED;
  snprintf(name, length, "stand-in %d, not a GPU", visible.at(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  STARTED;
  REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  *value = setting("STANDIN_CAPABILITY", 9);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  STARTED;
  *bytes = capacity();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  STARTED;
  retained++;
  *context = reinterpret_cast<CUcontext>(&context_object);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  STARTED;
  REQUIRE(retained > 0);
  if (--retained > 0) return CUDA_SUCCESS;
  REQUIRE(device_memory.empty() && pinned_memory.empty() && streams.empty() && events.empty() && graphs.empty());
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  STARTED;
  REQUIRE(!context || context == reinterpret_cast<CUcontext>(&context_object));
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  if (memcmp(image, "\x50\xed\x55\xba", 4) != 0) return refuse(CUDA_ERROR_INVALID_IMAGE, "not a fatbin");
  *module = reinterpret_cast<CUmodule>(&module_object);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  IN_CONTEXT;
  REQUIRE(module == reinterpret_cast<CUmodule>(&module_object));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  IN_CONTEXT;
  REQUIRE(module == reinterpret_cast<CUmodule>(&module_object));
  *function = reinterpret_cast<CUfunction>(const_cast<Binder*>(find_kernel(name)));
  kernel_names[*function] = name;
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  IN_CONTEXT;
  *total = capacity();
  *free = capacity() - used;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(bytes > 0);
  if (used + setting("STANDIN_UNUSABLE", 0) + bytes > capacity()) return CUDA_ERROR_OUT_OF_MEMORY;
  void* mapped = mmap(nullptr, guarded(bytes) + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  char* guard = static_cast<char*>(mapped) + kPage;
  mprotect(guard, guarded(bytes), PROT_WRITE);
  memset(guard, kPoison, guarded(bytes));
  mprotect(guard, guarded(bytes), PROT_NONE);
  device_memory[guard + kPage] = bytes;
  used += bytes;
  *pointer = reinterpret_cast<CUdeviceptr>(guard + kPage);
  return CUDA_SUCCESS;
}

// Queued work that uses freed memory fails when it runs.
CUresult cuMemFree(CUdeviceptr pointer) {
  IN_CONTEXT;
  auto start = reinterpret_cast<char*>(pointer);
  REQUIRE(device_memory.count(start));
  used -= device_memory[start];
  munmap(start - 2 * kPage, guarded(device_memory[start]) + 2 * kPage);
  device_memory.erase(start);
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(bytes > 0);
  if (!(*pointer = malloc(bytes))) return CUDA_ERROR_OUT_OF_MEMORY;
  pinned_memory[static_cast<char*>(memset(*pointer, kPoison, bytes))] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* pointer) {
  IN_CONTEXT;
  REQUIRE(pinned_memory.erase(static_cast<char*>(pointer)));
  free(pointer);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  IN_CONTEXT;
  streams.insert(*stream = new CUstream_st{});
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  IN_CONTEXT;
  REQUIRE(streams.count(stream) && !stream->captured);
  log_line("wait");
  return drain(stream, stream->end());
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(flags == CU_EVENT_DISABLE_TIMING);  // The others are slower.
  events.insert(*event = new CUevent_st{});
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  IN_CONTEXT;
  REQUIRE(events.erase(event));
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  IN_CONTEXT;
  REQUIRE(events.count(event) && streams.count(stream) && !stream->captured);
  *event = {stream, stream->end()};
  return CUDA_SUCCESS;
}

// A real driver lets a wait for an event that was never recorded pass at once. Here it is an error.
CUresult cuEventSynchronize(CUevent event) {
  IN_CONTEXT;
  REQUIRE(events.count(event) && streams.count(event->stream));
  log_line("wait");
  return drain(event->stream, event->position);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(streams.count(stream) && !stream->captured && flags == 0);
  REQUIRE(events.count(event) && streams.count(event->stream));
  stream->queue.push_back([recorded = *event] {
    REQUIRE(streams.count(recorded.stream));
    return run_until(recorded.stream, recorded.position);
  });
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  CAPTURABLE;
  CUresult result = CUDA_SUCCESS;
  for (CUstream stream : streams) {
    if (stream->captured) {
      stream->invalidated = true;
      result = refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the device was synchronised while a stream was capturing");
    }
  }
  if (result != CUDA_SUCCESS) return result;
  for (CUstream stream : streams) drain(stream, stream->end());
  return sticky;
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  REQUIRE(streams.count(stream) && stream->queue.empty());
  streams.erase(stream);
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr pointer, const void* from, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  auto to = reinterpret_cast<void*>(pointer);
  REQUIRE(streams.count(stream) && within(device_memory, to, bytes));
  // A GPU reads pinned memory at any time until the copy is done, and other memory at once.
  bool pinned = within(pinned_memory, from, bytes);
  stream->queue.push_back([=, staged = std::string(static_cast<const char*>(from), bytes)] {
    REQUIRE(within(device_memory, to, bytes) && (!pinned || within(pinned_memory, from, bytes)));
    if (pinned && memcmp(from, staged.data(), bytes) != 0) {
      return refuse(CUDA_ERROR_ILLEGAL_STATE, "pinned memory changed while a copy from it was queued");
    }
    log_line("upload " + std::to_string(bytes));
    memcpy(to, staged.data(), bytes);
    return CUDA_SUCCESS;
  });
  hurry("copies", stream);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to_pointer, CUdeviceptr from_pointer, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  auto to = reinterpret_cast<void*>(to_pointer);
  auto from = reinterpret_cast<void*>(from_pointer);
  REQUIRE(streams.count(stream));
  stream->queue.push_back([=] {
    REQUIRE(within(device_memory, to, bytes) && within(device_memory, from, bytes));
    memcpy(to, from, bytes);
    return CUDA_SUCCESS;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr pointer, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  auto from = reinterpret_cast<void*>(pointer);
  REQUIRE(streams.count(stream) && within(device_memory, from, bytes) && within(pinned_memory, to, bytes));
  stream->queue.push_back([=] {
    REQUIRE(within(device_memory, from, bytes) && within(pinned_memory, to, bytes));
    log_line("download " + std::to_string(bytes));
    memcpy(to, from, bytes);
    if (setting("STANDIN_WRONG", 0)) *static_cast<float*>(to) += 1;
    return CUDA_SUCCESS;
  });
  hurry("copies", stream);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
                        void** extra) {
  CAPTURABLE;
  REQUIRE(function && arguments && !extra && streams.count(stream));
  REQUIRE(grid_x >= 1 && grid_x <= 0x7fffffff && block_x >= 1 && block_x <= kMaxThreads);
  REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0);  // no kernel uses these
  enqueue(stream, (*reinterpret_cast<Binder*>(function))(arguments), [=](const Call& call) {
    log_line("launch " + kernel_names[function]);
    return run_grid(call, grid_x, block_x) ? CUDA_SUCCESS : refuse(CUDA_ERROR_LAUNCH_FAILED, "threads skipped a barrier");
  });
  return CUDA_SUCCESS;
}

Range allocation_of(const char* p) {
  for (const Ranges* ranges : {&device_memory, &pinned_memory}) {
    if (!within(*ranges, p, 1)) continue;
    auto [start, bytes] = *std::prev(ranges->upper_bound(p));
    return {start, bytes};
  }
  return {};
}

bool enqueue_call(CUstream stream, const Call& call) {
  return CUDA_SUCCESS == [&] {
    CAPTURABLE;
    REQUIRE(streams.count(stream));
    enqueue(stream, call, [](const Call& checked) { return checked.run(), CUDA_SUCCESS; });
    return CUDA_SUCCESS;
  }();
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  IN_CONTEXT;
  REQUIRE(streams.count(stream) && !stream->captured && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  graphs.insert(stream->captured = new Work);
  capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  CAPTURABLE;
  REQUIRE(capturing && streams.count(stream) && stream->captured);
  Work* work = std::exchange(stream->captured, nullptr);
  capturing = false;
  if (std::exchange(stream->invalidated, false)) {
    graphs.erase(work);
    delete work;
    return refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture was invalidated");
  }
  *graph = reinterpret_cast<CUgraph>(work);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* replay, CUgraph graph, unsigned long long flags) {
  IN_CONTEXT;
  auto work = reinterpret_cast<Work*>(graph);
  REQUIRE(graphs.count(work) && flags == 0);
  *replay = reinterpret_cast<CUgraphExec>(*graphs.insert(new Work(*work)).first);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec replay, CUstream stream) {
  IN_CONTEXT;
  auto work = reinterpret_cast<Work*>(replay);
  REQUIRE(graphs.count(work) && streams.count(stream));
  stream->queue.insert(stream->queue.end(), work->begin(), work->end());
  hurry("kernels", stream);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  IN_CONTEXT;
  auto work = reinterpret_cast<Work*>(graph);
  REQUIRE(graphs.erase(work));
  delete work;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec replay) { return cuGraphDestroy(reinterpret_cast<CUgraph>(replay)); }
