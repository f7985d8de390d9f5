//go:build gpu

package cuda

// This file shares the rows of a matrix out among threads. device/quad.cuh and device/team.cuh
// define the terms.

const (
	// fullGrid is a number of blocks that keeps a large GPU busy: four for each multiprocessor
	// of an H100. It decides the order of sums, so it does not depend on the card.
	fullGrid = 4 * 132
	// quadsInFlight is the number of quads that a thread loads before it waits for one.
	quadsInFlight = 4
)

// quadsOf returns the number of quads in a row of that length.
func quadsOf(length int) int { return ceilDiv(length, 4) }

// teamFor returns the number of threads that share each of some rows. A thread has one quad if
// it can, but several if the rows are so many that the GPU is busy anyway.
func teamFor(rows, length int) int {
	quads := quadsOf(length)
	team := min(maxThreads, nextPowerOfTwo(quads))
	for team > 2 && rows*team > fullGrid*maxThreads && quads <= quadsInFlight*team/2 {
		team /= 2
	}
	return team
}

// launchTeams adds a launch with a team of that size for each row.
func (b binder) launchTeams(kernel string, rows, team int, args ...any) error {
	threads := threadsFor(rows * team)
	return b.launch(kernel, ceilDiv(rows*team, threads), threads, args...)
}
