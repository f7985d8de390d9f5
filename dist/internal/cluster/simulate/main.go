// Simulate runs a sync job through the real protocol in simulated time, and prints how
// many seconds it takes. scripts/scaling uses it for clusters that one machine cannot hold.
//
// The state machines exchange a small model, whose messages are timed as if they were the
// real one's. The cost of rounding, summing and updating is measured here, at the real size.
// It leaves out buckets, the cost of copying through sockets, TCP's slow start and losses,
// and any difference between one batch's time and another's.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/training"
)

// settings describe a job and its cluster. Every time in this program is in seconds.
type settings struct {
	spec         training.Spec // It has a replica for each worker.
	shards       int
	batchSeconds float64

	// These are the rates of each link, each way. Zero is no limit.
	psMegabits     float64
	workerMegabits float64
	roundTrip      float64
}

func parseFlags() settings {
	s := settings{spec: training.Spec{Rule: optim.Adam, LearningRate: 0.001, Schedule: optim.Constant, Sync: true}}
	flag.IntVar(&s.spec.Replicas, "workers", 2, "the number of workers")
	flag.IntVar(&s.shards, "ps", 1, "the number of parameter servers")
	flag.IntVar(&s.spec.Weights, "weights", 1_863_690, "the size of the model")
	flag.Int64Var(&s.spec.Steps, "steps", 40, "the length of the job")
	flag.IntVar(&s.spec.LocalSteps, "local-steps", 0, "as in trainer")
	compression := flag.String("compress", "none", "as in trainer")
	flag.Float64Var(&s.batchSeconds, "batch-seconds", 0.025, "a worker's time for one batch")
	flag.Float64Var(&s.psMegabits, "ps-megabits", 1000, "the rate of each ps's link, or 0 for no limit")
	flag.Float64Var(&s.workerMegabits, "worker-megabits", 1000, "the rate of each worker's link, or 0 for no limit")
	delay := flag.Float64("delay-ms", 0, "the time of a round trip")
	flag.Parse()

	s.roundTrip = *delay / 1000
	if optim.Compression(*compression) != optim.NoCompression {
		s.spec.Compression = optim.Compression(*compression)
	}
	if s.spec.LocalSteps > 0 {
		s.spec.OuterRate = 1
	}
	return s
}

func (s settings) check() error {
	if s.shards < 1 || s.spec.Replicas < 1 || min(s.batchSeconds, s.psMegabits, s.workerMegabits, s.roundTrip) < 0 {
		return errors.New("a cluster needs a ps and a worker, and no time or rate can be negative")
	}
	return s.spec.Check()
}

func main() {
	log.SetFlags(0)
	s := parseFlags()
	if err := s.check(); err != nil {
		log.Fatal(err)
	}
	costs, err := measureCosts(s.spec)
	if err != nil {
		log.Fatal(err)
	}
	seconds, err := simulate(s, costs)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(seconds)
}
