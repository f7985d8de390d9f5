package ps

import (
	"runtime"
	"sync"
)

// minPart is the fewest values that are worth another goroutine.
const minPart = 1 << 15

// goroutines is a server's plan.Threaded. Unlike a CPU device's threads it never spins,
// because the sessions need the same cores.
type goroutines struct{}

func (goroutines) Share(n int, work func(from, to int)) {
	parts := min(runtime.GOMAXPROCS(0), n/minPart)
	if parts < 2 {
		work(0, n)
		return
	}
	var others sync.WaitGroup
	for part := 1; part < parts; part++ {
		others.Go(func() { work(n*part/parts, n*(part+1)/parts) })
	}
	work(0, n/parts)
	others.Wait()
}
