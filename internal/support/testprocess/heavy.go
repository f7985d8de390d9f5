package testprocess

import (
	"os"
	"testing"
)

// Heavy skips a test that computes for many seconds, unless HEAVY_TESTS is set, as it is
// in CI. That keeps a plain go test ./... under five minutes on two cores.
func Heavy(t testing.TB) {
	if os.Getenv("HEAVY_TESTS") == "" {
		t.Skip("set HEAVY_TESTS=1 to run it")
	}
}

// NotForRaces skips a slow test under -short, which is how CI runs the race detector. It is
// for a test that shares no memory between goroutines in ways that quicker tests do not.
func NotForRaces(t testing.TB) {
	if testing.Short() {
		t.Skip("skipped by -short")
	}
}
