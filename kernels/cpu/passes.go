package cpu

import (
	"reflect"
	"slices"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// A batch of pictures is far larger than a core's cache, so an op that went through all of it would
// leave the next one to fetch every value again. But most of a convolutional network's work is on one
// image at a time. Such steps are joined into a pass, in which a thread takes a few images through all
// of them. That changes no result, so a plan gives the same bits wherever its stages are cut.

// A step is the whole or a part of an op. It is either a kernel, or work on each image apart.
type step struct {
	whole kernel

	each       func(s *scratch, from, to int) // It takes a range of the images.
	images     int
	cost       int  // of an image, in vector instructions
	grain      int  // It is fastest with this many images at once, or more.
	prefetches bool // It works through its thread's lookahead.

	accesses []access
}

// An access is memory that a step reads or writes.
type access struct {
	plan.Buffer
	written bool
	byImage bool // The memory is one equal part for each image, and only that image's work touches it.
}

// These stand for memory outside the arena, which all ops share.
var (
	packedFiltersMemory = plan.Buffer{Offset: -1, Len: 1}
	planePairsMemory    = plan.Buffer{Offset: -2, Len: 1}
)

func reads(b plan.Buffer) access        { return access{Buffer: b} }
func writes(b plan.Buffer) access       { return access{Buffer: b, written: true} }
func readsImages(b plan.Buffer) access  { return access{Buffer: b, byImage: true} }
func writesImages(b plan.Buffer) access { return access{Buffer: b, written: true, byImage: true} }

// conflicts reports whether the order of two accesses matters. It does not between different images.
func (a access) conflicts(b access) bool {
	overlap := max(a.Offset, b.Offset) < min(a.Offset+a.Len, b.Offset+b.Len)
	sameParts := a.byImage && b.byImage && a.Buffer == b.Buffer
	return overlap && (a.written || b.written) && !sameParts
}

// stepBinders holds, for some types of op, a function that cuts one into steps. It returns nil
// for an op that it leaves to the usual kernel. batch is the number of images in the latest pass, or zero.
var stepBinders = map[reflect.Type]func(p *program, op plan.Op, batch int) []step{}

// registerSteps is register for such a function.
func registerSteps[O plan.Op](bind func(p *program, op O, batch int) []step) {
	stepBinders[reflect.TypeFor[O]()] = func(p *program, op plan.Op, batch int) []step { return bind(p, op.(O), batch) }
}

// wholeOp returns the step of a kernel that does all of an op.
func wholeOp(op plan.Op, run kernel) step {
	s := step{whole: run}
	for _, operand := range op.Operands() {
		s.accesses = append(s.accesses, access{Buffer: operand.Buffer, written: operand.Written})
	}
	return s
}

func (p *program) stepsOf(op plan.Op, batch int) ([]step, error) {
	if bind := stepBinders[reflect.TypeOf(op)]; bind != nil {
		if steps := bind(p, op, batch); steps != nil {
			return steps, nil
		}
	}
	run, err := p.bind(op)
	return []step{wholeOp(op, run)}, err
}

// A pass is consecutive steps over the same images.
type pass []step

// admits reports whether a step can join the pass or, if it is a whole kernel, run before it.
func (steps pass) admits(next step) bool {
	for _, earlier := range steps {
		if next.each != nil && next.images != earlier.images {
			return false
		}
		for _, a := range next.accesses {
			if slices.ContainsFunc(earlier.accesses, a.conflicts) {
				return false
			}
		}
	}
	return true
}

// bindStage returns the kernels that do the work of the ops.
func (p *program) bindStage(ops []plan.Op) ([]kernel, error) {
	var kernels []kernel
	var open pass
	finishPass := func() {
		if open != nil {
			kernels = append(kernels, p.passKernel(open))
			open = nil
		}
	}
	batch := 0
	for _, op := range ops {
		steps, err := p.stepsOf(op, batch)
		if err != nil {
			return nil, err
		}
		for _, next := range steps {
			if !open.admits(next) {
				finishPass()
			}
			if next.each == nil {
				kernels = append(kernels, next.whole)
				continue
			}
			open = append(open, next)
			batch = next.images
		}
	}
	finishPass()
	return kernels, nil
}

// toPrefetch lists the tensors that the pass first touches after it has run a step that prefetches, and
// those that it has touched by then. That step fetches its own images' part of the first, and
// the next images' part of the second.
func (steps pass) toPrefetch() (now, next []plan.Buffer) {
	at := slices.IndexFunc(steps, func(s step) bool { return s.prefetches })
	if at < 0 {
		return nil, nil
	}
	for i, step := range steps {
		for _, a := range step.accesses {
			listed := slices.Contains(now, a.Buffer) || slices.Contains(next, a.Buffer)
			if listed || !a.byImage || a.Buffer == planePairsMemory {
				continue
			}
			if i > at || i == at && a.written {
				now = append(now, a.Buffer)
			} else {
				next = append(next, a.Buffer)
			}
		}
	}
	return now, next
}

// passKernel makes a task of every few images, so that a thread that is ahead can take over some.
func (p *program) passKernel(steps pass) kernel {
	images, cost, grain := steps[0].images, 0, 1
	for _, step := range steps {
		cost += step.cost
		grain = max(grain, step.grain)
	}
	threads := p.threadsFor(float64(images) * float64(cost))
	grain = min(max(grain, minTaskCost/cost), ceilDiv(images, threads))
	now, next := steps.toPrefetch()
	// prefetch lists the parts of some tensors that belong to a task.
	prefetch := func(ahead *simd.Lookahead, tensors []plan.Buffer, task int) {
		from, to := min(task*grain, images), min((task+1)*grain, images)
		for _, tensor := range tensors {
			size := tensor.Len / images
			ahead.Add(tensor.In(p.arena)[from*size : to*size])
		}
	}
	task := func(thread, i int) {
		s := &p.scratch[thread]
		s.ahead.Clear()
		prefetch(&s.ahead, now, i)
		prefetch(&s.ahead, next, i+1)
		for j := range steps {
			steps[j].each(s, i*grain, min((i+1)*grain, images))
		}
	}
	return func() { p.pool.run(threads, ceilDiv(images, grain), task) }
}

// splitsEvenly reports whether that many equal tasks keep the threads about evenly busy.
func (p *program) splitsEvenly(tasks int) bool {
	return 4*tasks >= 3*roundUp(tasks, len(p.scratch))
}

// byImage returns the step for some work on the parts of each image, which it numbers throughout the
// batch. If there are too few images for the threads, it is a kernel that shares out those parts.
func (p *program) byImage(s step, parts int, do func(s *scratch, from, to int)) step {
	if parts == 1 || p.splitsEvenly(s.images) {
		s.each = func(s *scratch, from, to int) { do(s, from*parts, to*parts) }
		return s
	}
	s.whole = p.split(s.images*parts, s.cost/parts, do)
	s.accesses = slices.Clone(s.accesses)
	for i := range s.accesses {
		s.accesses[i].byImage = false
	}
	return s
}
