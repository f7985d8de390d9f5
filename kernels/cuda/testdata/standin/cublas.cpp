// A stand-in for the cuBLAS calls that the product makes, with cuBLAS's own argument
// checks. It sums from the last k to the first, so its bits are not our kernels'.
// It takes only the types that the product should use, and a GPU that has them.
// STANDIN_CUBLAS_FAILS may name a call that always fails: create or multiply.
#include <cuda.h>
#include <library_types.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "standin.h"

namespace {

enum { kSuccess = 0, kNotInitialized = 1, kInvalidValue = 7, kArchMismatch = 8, kExecutionFailed = 13, kNotSupported = 15 };
enum { kPlain = 0, kTransposed = 1 };
enum { kCompute32F = 68, kCompute32FFastTF32 = 77 };
enum { kDefaultAlgorithm = -1 };

struct Handle {
  CUstream stream;
  void* workspace;
};

bool fails(const char* call) {
  const char* chosen = getenv("STANDIN_CUBLAS_FAILS");
  return chosen && strcmp(chosen, call) == 0;
}

// A batch of column-major matrices.
struct Factor {
  const void* values;
  cudaDataType type;
  int operation;
  long leading, stride;

  bool is_valid(int rows, int cols) const {
    bool aligned = reinterpret_cast<uintptr_t>(values) % (type == CUDA_R_16BF ? 2 : 4) == 0;
    bool known = operation == kPlain || operation == kTransposed;
    return values && aligned && known && leading >= (operation == kTransposed ? cols : rows);
  }

  // cuBLAS does not say how it rounds to TF32. So a value that would need rounding reads as a NaN.
  float at(long item, long row, long col, int compute_type) const {
    long index = item * stride + (operation == kTransposed ? col + row * leading : row + col * leading);
    uint32_t bits = type == CUDA_R_16BF ? uint32_t{static_cast<const uint16_t*>(values)[index]} << 16
                                        : static_cast<const uint32_t*>(values)[index];
    float value;
    memcpy(&value, &bits, sizeof value);
    return compute_type == kCompute32FFastTF32 && bits % (1 << 13) ? NAN : value;
  }
};

bool has_tensor_cores() {
  int major = 0;
  return cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) == CUDA_SUCCESS && major >= 8;
}

// Stricter than the real one, it demands a workspace: without one a graph would allocate.
int multiply(Handle* handle, int m, int n, int k, float alpha, Factor a, Factor b, float beta, float* c, int ldc,
             long c_stride, int count, int compute_type) {
  if (fails("multiply")) return kArchMismatch;
  bool plain = a.type == CUDA_R_32F && compute_type == kCompute32F;
  bool bf16 = a.type == CUDA_R_16BF && compute_type == kCompute32F;
  bool tf32 = a.type == CUDA_R_32F && compute_type == kCompute32FFastTF32;
  if (a.type != b.type || !(plain || bf16 || tf32)) return kNotSupported;
  if (!plain && !has_tensor_cores()) return kArchMismatch;
  if (!handle->workspace || m < 1 || n < 1 || k < 1 || count < 1) return kInvalidValue;
  if (!a.is_valid(m, k) || !b.is_valid(k, n) || ldc < m) return kInvalidValue;
  if (count > 1 && c_stride < long{ldc} * n) return kInvalidValue;  // The results would overlap.
  auto run = [=] {
    for (long item = 0; item < count; item++) {
      for (long j = 0; j < n; j++) {
        for (long i = 0; i < m; i++) {
          float sum = 0;
          for (long d = k; d-- > 0;) sum = fmaf(a.at(item, i, d, compute_type), b.at(item, d, j, compute_type), sum);
          float& result = c[item * c_stride + i + j * ldc];
          result = beta == 0 ? alpha * sum : alpha * sum + beta * result;
        }
      }
    }
  };
  return enqueue_call(handle->stream, {run, {a.values, b.values, c, handle->workspace}}) ? kSuccess : kExecutionFailed;
}

}  // namespace

extern "C" {

int cublasGetProperty(int property, int* value) {
  *value = property == 0 ? 12 : 0;
  return property < 3 ? kSuccess : kInvalidValue;
}

int cublasCreate_v2(Handle** handle) {
  if (fails("create")) return kNotInitialized;
  *handle = new Handle{};
  return kSuccess;
}

// Like the real one, it waits for the whole device.
int cublasDestroy_v2(Handle* handle) {
  delete handle;
  return cuCtxSynchronize() == CUDA_SUCCESS ? kSuccess : kExecutionFailed;
}

int cublasSetStream_v2(Handle* handle, CUstream stream) {
  *handle = {stream, nullptr};
  return kSuccess;
}

int cublasSetWorkspace_v2(Handle* handle, void* workspace, size_t) {
  handle->workspace = workspace;
  return reinterpret_cast<uintptr_t>(workspace) % 256 ? kInvalidValue : kSuccess;
}

int cublasSgemm_v2(Handle* handle, int trans_a, int trans_b, int m, int n, int k, const float* alpha, const float* a,
                   int lda, const float* b, int ldb, const float* beta, float* c, int ldc) {
  Factor left{a, CUDA_R_32F, trans_a, lda, 0};
  Factor right{b, CUDA_R_32F, trans_b, ldb, 0};
  return multiply(handle, m, n, k, *alpha, left, right, *beta, c, ldc, 0, 1, kCompute32F);
}

int cublasGemmStridedBatchedEx(Handle* handle, int trans_a, int trans_b, int m, int n, int k, const float* alpha,
                               const void* a, cudaDataType a_type, int lda, long long a_stride, const void* b,
                               cudaDataType b_type, int ldb, long long b_stride, const float* beta, float* c,
                               cudaDataType c_type, int ldc, long long c_stride, int count, int compute_type, int algorithm) {
  if (c_type != CUDA_R_32F || algorithm != kDefaultAlgorithm) return kNotSupported;
  Factor left{a, a_type, trans_a, lda, a_stride};
  Factor right{b, b_type, trans_b, ldb, b_stride};
  return multiply(handle, m, n, k, *alpha, left, right, *beta, c, ldc, c_stride, count, compute_type);
}

int cublasGemmEx(Handle* handle, int trans_a, int trans_b, int m, int n, int k, const float* alpha, const void* a,
                 cudaDataType a_type, int lda, const void* b, cudaDataType b_type, int ldb, const float* beta, float* c,
                 cudaDataType c_type, int ldc, int compute_type, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, trans_a, trans_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
                                    c, c_type, ldc, 0, 1, compute_type, algorithm);
}

}  // extern "C"
