package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// These are the ways in which PyTorch runs a step.
const (
	eager     = "eager"
	cudaGraph = "CUDA graph"
)

type bench struct {
	trainer, gpt   string
	python, script string
	cuda           string // This is the value of trainer's --cuda.
	rounds         int
	warmup, length time.Duration
	data           string // This folder has the made-up data.
	sizes          sizes

	// A rehearsal runs two steps of each job on what is not a GPU, and gives no timing.
	rehearsal bool

	modes  []string // There are none if PyTorch is not installed.
	peer   *pyTorch // It is nil when no process is running.
	notes  []string
	failed bool
}

func readFlags(args []string) (*bench, error) {
	b := &bench{cuda: "0", warmup: 250 * time.Millisecond, length: 500 * time.Millisecond, sizes: fullSizes}
	flags := flag.NewFlagSet("benchmark", flag.ExitOnError)
	flags.StringVar(&b.trainer, "trainer", "trainer", "the path of a GPU build of trainer")
	flags.StringVar(&b.gpt, "gpt", "gpt", "the path of a GPU build of examples/gpt")
	flags.StringVar(&b.python, "python", "python3", "a Python that may have PyTorch")
	flags.StringVar(&b.script, "peer", "peers/torch_gpu.py", "the path of PyTorch's side")
	flags.IntVar(&b.rounds, "rounds", 3, "the number of times that each side runs each job")
	onCPU := flags.Bool("rehearse", false, "run a few steps on the CPU, and give no timing")
	_ = flags.Parse(args) // It exits on an error.
	if b.rounds < 1 {
		return nil, errors.New("--rounds must be at least 1")
	}
	if *onCPU {
		b.cuda = "-1"
	}
	// The programs run in the folder of the data.
	var err error
	b.trainer, err = filepath.Abs(b.trainer)
	if err != nil {
		return nil, err
	}
	b.gpt, err = filepath.Abs(b.gpt)
	return b, err
}

// benchmark prints each row as soon as it is measured, and goes on after a job that fails.
func benchmark(args []string, out io.Writer) error {
	b, err := readFlags(args)
	if err != nil {
		return err
	}
	b.data, err = os.MkdirTemp("", "gpu-benchmark")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.data) }()
	device, err := b.deviceName()
	if err != nil {
		return err
	}
	if !strings.HasPrefix(device, "cuda") || strings.Contains(device, "not a GPU") {
		b.becomeRehearsal()
	}
	if err := writeData(b.data, b.sizes); err != nil {
		return err
	}
	defer b.stopPeer()

	_, _ = fmt.Fprintf(out, "%s\n%s\n\n%s\n", b.describeDevice(device), b.findPyTorch(), tableHeader)
	for _, j := range jobs(b.sizes) {
		_, _ = fmt.Fprintln(out, b.measure(j).format(b.rehearsal))
	}
	if len(b.notes) > 0 {
		_, _ = fmt.Fprintf(out, "\n%s\n", strings.Join(b.notes, "\n"))
	}
	if b.failed {
		return errors.New("some jobs failed")
	}
	return nil
}

func (b *bench) becomeRehearsal() {
	b.rehearsal = true
	b.sizes = rehearsalSizes
	b.rounds = 1
	b.warmup = 0
	b.length = 0
}

// patience is how long one run may take. An emulated driver is far slower than any card.
func (b *bench) patience() time.Duration {
	if b.rehearsal {
		return 10 * time.Minute
	}
	return time.Minute
}

func (b *bench) describeDevice(device string) string {
	if b.rehearsal {
		return fmt.Sprintf("This is a rehearsal on %s. That is no GPU, so it gives no timing.", device)
	}
	return fmt.Sprintf("Measured on %s. A cell has the median of %d rounds, and their range.", device, b.rounds)
}

// findPyTorch chooses PyTorch's modes, and returns a sentence about it.
func (b *bench) findPyTorch() string {
	err := b.startPeer()
	if err != nil {
		return fmt.Sprintf("PyTorch is left out, since %s cannot run it: %v", b.python, err)
	}
	if b.rehearsal {
		b.modes = []string{eager}
		return fmt.Sprintf("The peer is PyTorch %s, on the CPU.", b.peer.version)
	}
	b.modes = []string{eager, cudaGraph}
	return fmt.Sprintf("The peer is PyTorch %s.", b.peer.version)
}

func (b *bench) startPeer() error {
	device := "cuda"
	if b.rehearsal {
		device = "cpu"
	}
	peer, err := startPyTorch(b.python, b.script, device, b.patience())
	if err != nil {
		return err
	}
	b.peer = peer
	return nil
}

func (b *bench) stopPeer() {
	if b.peer != nil {
		stop(b.peer.command)
	}
}

func (b *bench) timePeer(j job, mode string) (float64, error) {
	if b.peer == nil {
		if err := b.startPeer(); err != nil {
			return 0, err
		}
	}
	seconds, err := b.peer.time(request{
		sizes: b.sizes, Job: j.name, Precision: j.precision, Batch: j.batch, Graph: mode == cudaGraph,
		Warmup: b.warmup.Seconds(), Length: b.length.Seconds(),
	})
	if err != nil {
		b.peer = nil
	}
	return seconds, err
}

// measure times the sides in turn. One that fails is not run again.
func (b *bench) measure(j job) row {
	if b.rehearsal {
		j.batch = 2
		j.logEvery = 1
	}
	r := row{title: j.name + ", " + j.precision, seconds: map[string][]float64{}, failed: map[string]bool{}}
	for range b.rounds {
		for _, side := range append([]string{ours}, b.modes...) {
			if r.failed[side] {
				continue
			}
			seconds, err := b.timeSide(j, side)
			if err != nil {
				r.failed[side] = true
				b.note(j, side, err.Error())
				// On a card, what PyTorch cannot do there is no fault of trainer's.
				b.failed = b.failed || side == ours || b.rehearsal
				continue
			}
			r.seconds[side] = append(r.seconds[side], seconds)
		}
	}
	return r
}

func (b *bench) timeSide(j job, side string) (float64, error) {
	if side == ours {
		return b.timeTrainer(j)
	}
	return b.timePeer(j, side)
}

func (b *bench) note(j job, side, text string) {
	note := fmt.Sprintf("%s, %s, %s: %s", j.name, j.precision, side, text)
	if !slices.Contains(b.notes, note) {
		b.notes = append(b.notes, note)
	}
}
