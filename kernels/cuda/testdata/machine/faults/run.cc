// Launches one kernel of faults.cu through the driver, and prints the sum of x.
// usage: run KERNEL [ARGUMENT]
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace {

constexpr int kBlocks = 4;
constexpr int kThreads = 64;
constexpr int kValues = kBlocks * kThreads;

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "the driver returned %d\n", result);
  exit(1);
}

CUdeviceptr upload(const void* from, size_t bytes, CUstream stream) {
  CUdeviceptr to;
  check(cuMemAlloc(&to, bytes));
  check(cuMemcpyHtoDAsync(to, from, bytes, stream));
  return to;
}

}  // namespace

int main(int argc, char** argv) {
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  CUstream stream;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, "\x50\xed\x55\xba"));  // The stand-in reads only a fatbin's first bytes.
  check(cuModuleGetFunction(&kernel, module, argv[1]));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

  float* x;
  size_t bytes = kValues * sizeof *x;
  check(cuMemAllocHost(reinterpret_cast<void**>(&x), bytes));
  std::iota(x, x + kValues, 0);
  unsigned counter = 0;
  uint64_t one = argc > 2 ? strtoull(argv[2], nullptr, 0) : 1;
  uint64_t slots[] = {upload(x, bytes, stream), upload(&counter, sizeof counter, stream), one};
  void* arguments[] = {&slots[0], &slots[1], &slots[2]};

  check(cuLaunchKernel(kernel, kBlocks, 1, 1, kThreads, 1, 1, 0, stream, arguments, nullptr));
  check(cuMemcpyDtoHAsync(x, slots[0], bytes, stream));
  check(cuStreamSynchronize(stream));
  printf("sum %.0f\n", std::accumulate(x, x + kValues, 0.0));
}
