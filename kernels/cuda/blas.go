//go:build gpu

package cuda

// cuBLAS is optional, so it is loaded at run time and declared here, without its headers.

/*
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static int (*get_property)(int, int *);
static int (*create)(void **);
static int (*destroy)(void *);
static int (*set_stream)(void *, void *);
static int (*set_workspace)(void *, void *, size_t);
static int (*sgemm)(void *handle, int trans_a, int trans_b, int m, int n, int k, const float *alpha,
	const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc);
static int (*gemm)(void *handle, int trans_a, int trans_b, int m, int n, int k, const void *alpha,
	const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
	const void *beta, void *c, int c_type, int ldc, int compute_type, int algorithm);
static int (*gemm_batch)(void *handle, int trans_a, int trans_b, int m, int n, int k, const void *alpha,
	const void *a, int a_type, int lda, long long a_stride, const void *b, int b_type, int ldb, long long b_stride,
	const void *beta, void *c, int c_type, int ldc, long long c_stride, int count, int compute_type, int algorithm);

// These have the same names in library_types.h and cublas_api.h.
enum { CUDA_R_32F = 0, CUDA_R_16BF = 14 };
enum { CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_32F_FAST_TF32 = 77 };
enum { CUBLAS_GEMM_DEFAULT = -1 };

// Reports whether the library is usable, and gives its major, minor and patch numbers.
static int blas_load(const char *name, int version[3]) {
	void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
	return library &&
		(get_property = dlsym(library, "cublasGetProperty")) &&
		(create = dlsym(library, "cublasCreate_v2")) &&
		(destroy = dlsym(library, "cublasDestroy_v2")) &&
		(set_stream = dlsym(library, "cublasSetStream_v2")) &&
		(set_workspace = dlsym(library, "cublasSetWorkspace_v2")) &&
		(sgemm = dlsym(library, "cublasSgemm_v2")) &&
		(gemm = dlsym(library, "cublasGemmEx")) &&
		(gemm_batch = dlsym(library, "cublasGemmStridedBatchedEx")) &&
		!get_property(0, version) && !get_property(1, version + 1) && !get_property(2, version + 2);
}

// Setting the stream resets the workspace, so it comes first. The default math mode has no TF32,
// unless one of blasVariables says otherwise.
static int blas_open(void **handle, void *stream, uintptr_t workspace, size_t bytes) {
	int status = create(handle);
	if (!status) status = set_stream(*handle, stream);
	if (!status) status = set_workspace(*handle, (void *)workspace, bytes);
	return status;
}

static int blas_close(void *handle) { return destroy(handle); }

// Computes count products, whose factors have that type and whose results are float32.
// cuBLAS is column-major, where our C = A x B reads as C' = B' x A'.
static int blas_multiply(void *handle, uintptr_t c, uintptr_t a, uintptr_t b, int count,
		int m, int n, int k, _Bool trans_a, _Bool trans_b, int type, int compute_type) {
	const float one = 1, zero = 0;
	int lda = trans_a ? m : k;
	int ldb = trans_b ? k : n;
	if (count > 1) {
		return gemm_batch(handle, trans_b, trans_a, n, m, k, &one,
			(void *)b, type, ldb, (long long)k * n, (void *)a, type, lda, (long long)m * k,
			&zero, (void *)c, CUDA_R_32F, n, (long long)m * n, count, compute_type, CUBLAS_GEMM_DEFAULT);
	}
	if (type == CUDA_R_32F && compute_type == CUBLAS_COMPUTE_32F) {
		return sgemm(handle, trans_b, trans_a, n, m, k, &one, (float *)b, ldb, (float *)a, lda, &zero, (float *)c, n);
	}
	return gemm(handle, trans_b, trans_a, n, m, k, &one, (void *)b, type, ldb, (void *)a, type, lda,
		&zero, (void *)c, CUDA_R_32F, n, compute_type, CUBLAS_GEMM_DEFAULT);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/device/gpus"
	"github.com/trainer/trainer/internal/plan"
)

const (
	// largeProduct is the number of multiplications from which cuBLAS is used. Below
	// it a product takes about as long as a launch, and ours fuses what follows it.
	largeProduct = 1 << 25
	// blasWorkspace is ours so that a graph allocates nothing. NVIDIA advises this size for Hopper.
	blasWorkspace = 32 << 20
)

// blasVersion loads the newest cuBLAS that the driver can run, and is empty if there is none.
// Loading takes time and memory, so call it only when cuBLAS is wanted.
var blasVersion = sync.OnceValue(func() string {
	usable, _ := gpus.CuBLASNames(cu.Version())
	for _, library := range usable {
		var version [3]C.int
		name := C.CString(library)
		loaded := C.blas_load(name, &version[0]) != 0
		C.free(unsafe.Pointer(name))
		if loaded {
			return fmt.Sprintf("%d.%d.%d", version[0], version[1], version[2])
		}
	}
	return ""
})

func blasFailed(doing string, status C.int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("cuBLAS %s, %s: status %d", blasVersion(), doing, status)
}

const tf32Variable = "NVIDIA_TF32_OVERRIDE"

// blasVariables change how cuBLAS rounds float32 products, unless they are empty or 0.
var blasVariables = []string{tf32Variable, "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATION_STRATEGY"}

// blasArithmetic is cuBLAS's part of an arithmetic's name, or empty if there is no cuBLAS.
// It has the version because the order of summing may differ between versions.
func blasArithmetic() string {
	if blasVersion() == "" {
		return ""
	}
	name := "/cuBLAS " + blasVersion()
	for _, variable := range blasVariables {
		value := os.Getenv(variable)
		if value != "" && value != "0" {
			name += " " + variable + "=" + value
		}
	}
	return name
}

// suitsBLAS reports whether products should go to cuBLAS, if there is one.
func (d *device) suitsBLAS(s productShape, precision plan.Precision) bool {
	return s.multiplications() >= d.large && (precision == plan.Float32 || d.hasTensorCores)
}

// wantsBLAS is suitsBLAS for any op.
func (d *device) wantsBLAS(op plan.Op) bool {
	switch o := op.(type) {
	case plan.MatMul:
		return d.suitsBLAS(matMul{MatMul: o, batch: 1}.shape(), o.Precision)
	case plan.BatchMatMul:
		return d.suitsBLAS(fromBatch(o).shape(), o.Precision)
	case plan.Conv:
		return d.convSuitsBLAS(o)
	}
	return false
}

// chooseBLAS starts cuBLAS if the plan has a large product. If it is installed but does
// not start, the program keeps the reason, and our kernels do the work.
func (p *program) chooseBLAS(source *plan.Plan) {
	needed := slices.ContainsFunc(slices.Concat(source.Stages...), p.wantsBLAS)
	if !needed || blasVersion() == "" {
		return
	}
	captureLock.Lock()
	defer captureLock.Unlock()
	err := p.openBLAS()
	if err != nil {
		err = errors.Join(err, p.closeBLAS())
		p.fallback = fmt.Errorf("cuBLAS is not used, so large products are slower: %w", err)
	}
}

// openBLAS ends with a product of one value by another, because a cuBLAS that has no
// code for this GPU may start, and fail only when it multiplies.
func (p *program) openBLAS() (err error) {
	const trialBytes = 8 // for the operand and the result, which follow the workspace
	p.workspace, err = p.allocUnowned("cuBLAS's workspace", blasWorkspace+trialBytes)
	if err != nil {
		return err
	}
	var handle unsafe.Pointer
	status := C.blas_open(&handle, unsafe.Pointer(p.stream.C()), C.uintptr_t(p.workspace), blasWorkspace)
	p.blas = handle
	if status != 0 {
		return blasFailed("starting", status)
	}
	operand := p.workspace + blasWorkspace
	result := operand + 4
	trial := blasProduct{productShape: productShape{count: 1, m: 1, n: 1, depth: 1}, c: &result, a: &operand, b: &operand}
	return cmp.Or(trial.enqueue(p), p.wait())
}

// closeBLAS frees whatever openBLAS made. The caller holds captureLock.
func (p *program) closeBLAS() (err error) {
	if p.blas != nil {
		err = blasFailed("closing", C.blas_close(p.blas))
		p.blas = nil
	}
	if p.workspace != 0 {
		err = errors.Join(err, cu.MemFree(p.workspace))
		p.workspace = 0
	}
	return err
}

// A blasProduct is a command that has cuBLAS compute c = a x b, for matrices that lie end to end.
// The factors are already in the precision, in the form that device/round.cuh gives them.
type blasProduct struct {
	productShape
	c, a, b        *cu.DevicePtr
	transA, transB bool
	precision      plan.Precision
}

func (b binder) addBLAS(o blasProduct) {
	b.add(o)
	if runsOnTensorCores(o.precision) {
		b.usesTensorCores = true
	}
}

// runsOnTensorCores reports whether cuBLAS gives them a product in that precision. A user can forbid that for TF32.
func runsOnTensorCores(precision plan.Precision) bool {
	if precision == plan.TF32 {
		return os.Getenv(tf32Variable) != "0"
	}
	return precision == plan.BF16
}

func (o blasProduct) enqueue(p *program) error {
	var factorType, computeType C.int = C.CUDA_R_32F, C.CUBLAS_COMPUTE_32F
	switch o.precision {
	case plan.BF16:
		factorType = C.CUDA_R_16BF
	case plan.TF32:
		computeType = C.CUBLAS_COMPUTE_32F_FAST_TF32
	}
	status := C.blas_multiply(p.blas, C.uintptr_t(*o.c), C.uintptr_t(*o.a), C.uintptr_t(*o.b), C.int(o.count),
		C.int(o.m), C.int(o.n), C.int(o.depth), C._Bool(o.transA), C._Bool(o.transB), factorType, computeType)
	return blasFailed("multiplying", status)
}
