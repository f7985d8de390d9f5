//go:build gpu

package cuda

/*
#include <cuda.h>

// Only this thread is barred from unsafe calls meanwhile, so other programs can run.
static CUresult begin_capture(void *stream) {
	return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static CUresult end_capture(void *stream, CUgraphExec *replay) {
	CUgraph graph;
	CUresult result = cuStreamEndCapture(stream, &graph);
	if (result != CUDA_SUCCESS) return result;
	result = cuGraphInstantiateWithFlags(replay, graph, 0);
	cuGraphDestroy(graph);
	return result;
}

static CUresult launch_graph(CUgraphExec replay, void *stream) { return cuGraphLaunch(replay, stream); }
*/
import "C"

import (
	"cmp"
	"sync"
	"unsafe"
)

// captureLock keeps the capture of a graph apart from calls that may wait for the whole
// device, such as cublasDestroy. Made on any thread, such a call fails and spoils every
// capture under way. The lock is global because all devices share the primary context.
var captureLock sync.Mutex

// apartFromCaptures makes calls that create or free things, and so may wait for the whole device.
func apartFromCaptures(calls func() error) error {
	captureLock.Lock()
	defer captureLock.Unlock()
	return calls()
}

// A command is work that a stage puts on its program's stream.
type command interface{ enqueue(*program) error }

// A stage is launched command by command the first time, which lets the driver and
// cuBLAS load their code, and from then on as one CUDA graph.
type stage struct {
	commands []command
	rings    []*argsRing // They carry plan.Args to its kernels.
	hasRun   bool
	graph    C.CUgraphExec // nil until the second run
}

func (s *stage) run(p *program) error {
	if !s.hasRun || len(s.commands) == 0 {
		s.hasRun = true
		return s.enqueue(p)
	}
	if s.graph == nil {
		if err := s.capture(p); err != nil {
			return err
		}
	}
	return check("launching a graph", int(C.launch_graph(s.graph, unsafe.Pointer(p.stream.C()))))
}

// capture makes the stage's graph, and runs nothing.
func (s *stage) capture(p *program) error {
	captureLock.Lock()
	defer captureLock.Unlock()
	stream := unsafe.Pointer(p.stream.C())
	if err := check("capturing a graph", int(C.begin_capture(stream))); err != nil {
		return err
	}
	enqueueErr := s.enqueue(p)
	// The capture must end even if a command failed.
	var graph C.CUgraphExec
	endErr := check("making a graph", int(C.end_capture(stream, &graph)))
	s.graph = graph
	return cmp.Or(enqueueErr, endErr)
}

func (s *stage) enqueue(p *program) error {
	for _, c := range s.commands {
		if err := c.enqueue(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) close() error {
	if s.graph == nil {
		return nil
	}
	return check("freeing a graph", int(C.cuGraphExecDestroy(s.graph)))
}
