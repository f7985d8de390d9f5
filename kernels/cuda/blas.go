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
static int (*sgemm)(void *, int, int, int, int, int, const float *, const float *, int, const float *, int, const float *, float *, int);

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
		!get_property(0, version) && !get_property(1, version + 1) && !get_property(2, version + 2);
}

// Setting the stream resets the workspace, so it comes first. The default math mode has no TF32.
static int blas_open(void **handle, void *stream, uintptr_t workspace, size_t bytes) {
	int status = create(handle);
	if (!status) status = set_stream(*handle, stream);
	return status ? status : set_workspace(*handle, (void *)workspace, bytes);
}

static int blas_close(void *handle) { return destroy(handle); }

// cuBLAS is column-major, where our C = A x B reads as C' = B' x A'.
static int blas_multiply(void *handle, uintptr_t c, uintptr_t a, uintptr_t b, int m, int n, int k, _Bool trans_a, _Bool trans_b) {
	const float one = 1, zero = 0;
	return sgemm(handle, trans_b, trans_a, n, m, k, &one, (float *)b, trans_b ? k : n, (float *)a, trans_a ? m : k, &zero, (float *)c, n);
}
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/gpus"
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
var blasVersion = sync.OnceValue(func() string {
	usable, _ := gpus.CuBLASNames(cu.Version())
	for _, library := range usable {
		var version [3]C.int
		name := C.CString(library)
		loaded := C.blas_load(name, &version[0]) != 0
		if C.free(unsafe.Pointer(name)); loaded {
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

func (p *program) openBLAS() error {
	if p.blas != nil {
		return nil
	}
	workspace, err := p.alloc("cuBLAS's workspace", blasWorkspace)
	if err != nil {
		return err
	}
	var handle unsafe.Pointer
	status := C.blas_open(&handle, unsafe.Pointer(p.stream.C()), C.uintptr_t(workspace), blasWorkspace)
	p.blas = handle
	return blasFailed("starting", status)
}

func (p *program) closeBLAS() error {
	if p.blas == nil {
		return nil
	}
	return blasFailed("closing", C.blas_close(p.blas))
}

// A blasProduct is a plan.MatMul without its bias, activation and gate.
type blasProduct plan.MatMul

func (o blasProduct) enqueue(p *program) error {
	at := func(b plan.Buffer) C.uintptr_t { return C.uintptr_t(p.address(b)) }
	return blasFailed("multiplying", C.blas_multiply(p.blas, at(o.C), at(o.A), at(o.B),
		C.int(o.M), C.int(o.N), C.int(o.K), C._Bool(o.TransA), C._Bool(o.TransB)))
}
