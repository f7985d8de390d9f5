package protocol

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/support/testprocess"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/compress"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the simulation's first seed")
	seeds     = flag.Uint64("seeds", 1000, "how many seeds to simulate")
)

// A toyModel has gradients that reveal any batch that a shard skips or repeats.
// In async mode each batch has a weight of its own on every shard. In sync mode a
// gradient depends on the weights, and a state must have the bits of a lone process.
type toyModel struct {
	spec    training.Spec
	history [][]float32  // the state after each step of a lone process
	tables  [][]toyTable // the tables after each step
}

func newToyModel(r *rand.Rand, shards int) *toyModel {
	spec := training.Spec{Rule: optim.SGD, Schedule: optim.Constant, LearningRate: 1, Replicas: 1, Steps: 1 + r.Int64N(24)}
	spec.Weights = shards * int(spec.Steps)
	if spec.Sync = r.IntN(2) == 0; spec.Sync {
		spec.Replicas, spec.Weights, spec.LearningRate, spec.Schedule = 1+r.IntN(4), 1+r.IntN(12), 0.1, optim.Cosine
		switch r.IntN(3) {
		case 0:
			spec.Momentum = 0.9
		case 1:
			spec.Rule = optim.Adam
		}
		if r.IntN(3) == 0 {
			// The protocol sees only what a unit sends, for which the toy's gradient stands.
			spec.LocalSteps, spec.OuterRate, spec.OuterMomentum = 1+r.IntN(50), 0.7, 0.6
		}
	}
	if r.IntN(3) == 0 {
		spec.Compression = []optim.Compression{optim.BF16, optim.Int8}[r.IntN(2)]
		// The weights fill several blocks, so that the shards have stripes.
		spec.Weights *= 1 + 1600/spec.Weights*r.IntN(4)/3
	}
	if r.IntN(2) == 0 && spec.Weights >= 3 {
		spec.Segments = toySegments(r, spec)
	}
	if r.IntN(2) == 0 {
		spec.Frozen = 1 + r.IntN(7) // Some shards then get none.
	}
	m := &toyModel{spec: spec, history: [][]float32{make([]float32, stateVectors(spec)*spec.Weights)}}
	n, k := spec.Weights, int64(spec.Replicas)
	for step := range spec.Steps {
		state := slices.Clone(m.history[step])
		sum := m.rounded(m.gradient(step*k, state[:n]))
		for batch := step*k + 1; batch < (step+1)*k; batch++ {
			for i, g := range m.rounded(m.gradient(batch, state[:n])) {
				sum[i] += g
			}
		}
		m.update(state, sum, step)
		m.roundUpdate(state[:n], m.history[step][:n])
		m.history = append(m.history, state)
	}
	m.addTables(r)
	return m
}

// toySegments cuts the weights at random into two optimizer groups and a running average.
func toySegments(r *rand.Rand, spec training.Spec) []training.Segment {
	first := 1 + r.IntN(spec.Weights-2)
	second := 1 + r.IntN(spec.Weights-first-1)
	segments := []training.Segment{
		{Role: graph.Trained, Len: first, Rate: spec.LearningRate},
		{Role: graph.Trained, Len: second, Rate: spec.LearningRate / 2},
		{Role: graph.State, Len: spec.Weights - first - second, Rate: 0.25},
	}
	if spec.Sync {
		// In async mode decay would make a weight depend on the order of the batches.
		segments[1].WeightDecay = 0.01
	}
	return segments
}

// update is the reference for one step. It knows nothing of shards or of the store.
func (m *toyModel) update(state, sum []float32, step int64) {
	segments := m.spec.Segments
	if segments == nil {
		segments = []training.Segment{m.spec.WholeSegment()}
	}
	from := 0
	for _, segment := range segments {
		to := from + segment.Len
		var vectors [3][]float32
		for i := range stateVectors(m.spec) {
			vectors[i] = state[i*m.spec.Weights:][from:to]
		}
		if m.spec.LocalSteps > 0 {
			m.outerUpdate(segment.Role, vectors[0], vectors[1], sum[from:to])
		} else {
			c := m.spec.Coefficients(segment, step)
			simd.Portable.Update(m.spec.RuleOf(segment), vectors[0], vectors[0], sum[from:to], vectors[1], vectors[2], &c)
		}
		from = to
	}
}

func (m *toyModel) outerUpdate(role graph.Role, weights, moment, sum []float32) {
	rate, momentum := float32(m.spec.OuterRate), float32(m.spec.OuterMomentum)
	for i := range weights {
		mean := float32(sum[i] * (1 / float32(m.spec.Replicas)))
		if role == graph.State {
			weights[i] -= mean
			continue
		}
		moment[i] = float32(momentum*moment[i]) + mean
		weights[i] -= float32(rate * (mean + float32(momentum*moment[i])))
	}
}

// rounded returns a whole vector as it is after compression. Running averages stay exact.
func (m *toyModel) rounded(values []float32) []float32 {
	trained := len(values)
	if m.spec.Segments != nil {
		trained -= m.spec.Segments[2].Len
	}
	codec := compress.New(m.spec.Compression, trained, len(values))
	packed, result := make([]float32, codec.Words()), make([]float32, len(values))
	codec.Pack(packed, 0, values)
	codec.Add(result, 0, packed)
	return result
}

// roundUpdate moves the Trained weights from the old ones by only their rounded change.
func (m *toyModel) roundUpdate(weights, old []float32) {
	change := make([]float32, len(weights))
	for i := range change {
		change[i] = weights[i] - old[i]
	}
	for i, rounded := range m.rounded(change) {
		if m.spec.Compression != "" && !m.isAverage(i) {
			weights[i] = old[i] + rounded
		}
	}
}

// isAverage reports whether a weight is in the State segment.
func (m *toyModel) isAverage(weight int) bool {
	return m.spec.Segments != nil && weight >= m.spec.Weights-m.spec.Segments[2].Len
}

// frozen returns values that differ in every generation, so that a stale copy shows.
func (m *toyModel) frozen(generation uint64) (values []float32) {
	for i := range m.spec.Frozen {
		values = append(values, float32(100*generation)+float32(i))
	}
	return values
}

func (m *toyModel) gradient(batch int64, weights []float32) []float32 {
	grad := make([]float32, len(weights))
	for i, w := range weights {
		if m.spec.Sync {
			grad[i] = w/3 + 1/float32(batch*7%11+int64(i)+1) - 0.2
		} else if int64(i)%m.spec.Steps == batch || m.isAverage(i) {
			grad[i] = 1
		}
	}
	return grad
}

func (m *toyModel) rightWeightsFor(batch int64, weights []float32) bool {
	if m.spec.Sync {
		return slices.Equal(weights, m.history[batch/int64(m.spec.Replicas)][:len(weights)])
	}
	// In async mode each weight has a value that it also takes in a lone process.
	for i, w := range weights {
		if !slices.ContainsFunc(m.history, func(state []float32) bool { return state[i] == w }) {
			return false
		}
	}
	return true
}

func (m *toyModel) rightState(s *training.State, withMoments bool) bool {
	return slices.Equal(s.Values, m.history[s.Step]) && m.rightTables(s, withMoments)
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0))}
	shards, workers := 1+w.IntN(3), 1+w.IntN(4)
	w.model, w.durable, w.every = newToyModel(w.Rand, shards), w.IntN(4) > 0, w.Int64N(6)
	w.saved = map[int64]bool{}
	if w.durable && w.IntN(3) == 0 {
		w.barrierEvery = 1 + w.Int64N(5)
	}
	if w.stopAt = w.model.spec.Steps; w.IntN(5) == 0 {
		w.stopAt = w.Int64N(w.stopAt + 1)
	}
	for i := range shards {
		w.servers = append(w.servers, &server{process: process{downFor: 1 + w.IntN(3)}, config: ShardConfig{
			Index: i, Count: shards, Workers: workers, StopGrace: 30 * time.Second,
			Timeout: simulatedTimeout, FirstTimeout: simulatedTimeout, Fits: func(int) error { return nil },
		}})
	}
	add := func(role training.Role, worker int) {
		w.trainers = append(w.trainers, &trainer{process: process{downFor: 1 + w.IntN(3)}, config: NodeConfig{
			Role: role, Worker: worker, Shards: shards, Timeout: simulatedTimeout, ScoreEvery: time.Second,
		}})
	}
	add(training.Chief, 0)
	for i := 1; i < workers; i++ {
		add(training.Worker, i)
	}
	if w.IntN(3) == 0 {
		add(training.Evaluator, -1)
	}
	return w
}

func (w *world) processes() (all []*process) {
	for _, s := range w.servers {
		all = append(all, &s.process)
	}
	for _, t := range w.trainers {
		all = append(all, &t.process)
	}
	return all
}

// simulate runs one job under a limited number of faults, which it counts in harm.
func simulate(seed uint64, harm map[string]int) error {
	w := newWorld(seed)
	w.seen = harm
	faults, rarity := w.IntN(16), 5+w.IntN(60)
	// Without checkpoints, killing a ps and every node that remembers progress would start a new run.
	killServers := w.durable || w.IntN(3) == 0
	killChief := w.durable || !killServers
	var lostServer, untidyEnd bool

	const maxMoves = 200_000
	for move := 0; slices.ContainsFunc(w.processes(), func(p *process) bool { return !p.exited }); move++ {
		if w.check(move < maxMoves, "the job never ended"); w.err != nil {
			return w.err
		}
		moves := w.moves()
		switch {
		case faults > 0 && w.IntN(rarity) == 0 && (w.output == nil || w.durable && w.stopAt == w.model.spec.Steps):
			if name := w.fault(killServers, killChief); name != "" {
				faults--
				harm[name]++
				lostServer = lostServer || name == "ps killed" || name == "ps interrupted"
				untidyEnd = untidyEnd || w.output != nil
			}
		case len(moves) == 0 || w.IntN(200) == 0:
			w.tick()
		default:
			moves[w.IntN(len(moves))]()
		}
		// A node that is away when the cluster disperses can only time out, and so can
		// an evaluator that has yet to join, since no ps knows to wait for it.
		untidyEnd = untidyEnd || w.output != nil &&
			(slices.ContainsFunc(w.processes(), func(p *process) bool { return !p.exited && !p.running() }) ||
				slices.ContainsFunc(w.trainers, func(t *trainer) bool { return t.config.Role == training.Evaluator && t.node.loop == loopAwaitingJoin }))
	}

	if w.model.spec.Segments != nil && w.model.spec.Sync {
		harm["sync with segments"]++
	}
	if w.model.spec.LocalSteps > 0 {
		harm["local steps"]++
	}
	if w.model.spec.LocalSteps > 0 && w.model.spec.Compression != "" {
		harm["local steps with compression"]++
	}
	chief := w.trainers[0]
	if !w.durable && lostServer && errors.Is(chief.exitErr, training.ErrLost) {
		harm["progress lost"]++
		for _, t := range w.trainers {
			w.check(t.exitErr != nil, "a node succeeded in a job that failed")
		}
		return w.err
	}
	w.check(chief.exitErr == nil && w.output != nil, "the chief ended with %v", chief.exitErr)
	if w.barrierEvery > 0 && w.output != nil {
		harm["barriers"]++
		for step := w.barrierEvery; step < w.output.Step; step += w.barrierEvery {
			w.check(w.saved[step], "the barrier at step %d was passed without a save", step)
		}
	}
	for i, p := range w.processes() {
		_, absent := errors.AsType[AbsentError](p.exitErr)
		timedOut := absent || p.exitErr != nil && strings.Contains(p.exitErr.Error(), "without the chief")
		w.check(p.exitErr == nil || timedOut && untidyEnd, "process %d ended with %v", i, p.exitErr)
	}
	return w.err
}

func TestEveryBatchIsAppliedOnceWhateverFails(t *testing.T) {
	testprocess.NotForRaces(t)
	harm := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		func() {
			defer func() {
				if p := recover(); p != nil {
					t.Logf("seed %d panicked", seed)
					panic(p)
				}
			}()
			if err := simulate(seed, harm); err != nil {
				t.Errorf("%v; repeat with: go test ./dist/internal/cluster/protocol -seed %d -seeds 1", err, seed)
			}
		}()
	}
	t.Log(harm)
	if *seeds >= 1000 {
		for _, name := range []string{
			"ps killed", "ROLE_CHIEF killed", "ROLE_WORKER killed", "interrupted", "node stalled", "ps stalled",
			"stream cut", "progress lost", "sync with segments", "frozen values replaced", "local steps",
			"local steps with compression", "several changes sent at once", "barriers",
			"rows restored", "rows from the undo log", "a table of several pages", "rows changed during a checkpoint",
		} {
			require.Greater(t, harm[name], 10, name)
		}
	}
}
