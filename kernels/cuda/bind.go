//go:build gpu

package cuda

import (
	"fmt"
	"math/bits"
	"reflect"

	"github.com/trainer/trainer/internal/plan"
)

// A binder turns ops into the commands of one stage of a program.
type binder struct {
	*program
	stage *stage
}

// binders holds, for each type of op, the function that adds its commands to a stage.
var binders = map[reflect.Type]func(binder, plan.Op) error{}

// register makes bind the source of commands for ops of type O. Each op's file calls it from
// init, so a new op needs no edit to any other. Its kernels go in a new file of the folder device.
func register[O plan.Op](bind func(binder, O) error) {
	binders[reflect.TypeFor[O]()] = func(b binder, op plan.Op) error { return bind(b, op.(O)) }
}

func (b binder) bind(op plan.Op) error {
	bind := binders[reflect.TypeOf(op)]
	if bind == nil {
		return fmt.Errorf("cuda: no kernel for %T", op)
	}
	return bind(b, op)
}

func (b binder) add(c command) { b.stage.commands = append(b.stage.commands, c) }

// launch adds a launch of the named kernel. newLaunch lists the types that args may have.
func (b binder) launch(kernel string, blocks, threads int, args ...any) error {
	l, err := b.newLaunch(kernel, blocks, threads, args...)
	if err != nil {
		return err
	}
	b.add(l)
	return nil
}

// launchEach adds a launch with a thread for each of n elements. The last block may have threads to spare.
func (b binder) launchEach(kernel string, n int, args ...any) error {
	return b.launch(kernel, ceilDiv(n, maxThreads), maxThreads, args...)
}

// threadsFor returns the size of a block that shares n values, which is a power of two.
func threadsFor(n int) int { return min(maxThreads, max(warp, nextPowerOfTwo(n))) }

// nextPowerOfTwo returns the least power of two that is at least n.
func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
