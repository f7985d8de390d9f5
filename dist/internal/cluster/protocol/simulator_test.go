package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// A world runs the real state machines over a simulated network, clock and disk.
// Each stream keeps its order, and everything else happens in a random one.
type world struct {
	*rand.Rand
	model    *toyModel
	servers  []*server
	trainers []*trainer
	streams  []*stream
	lastConn Conn
	clock    int64
	durable  bool // the chief has a checkpoint folder
	every    int64
	// barrierEvery, unless zero, spaces the steps that must be saved. saved has those that were.
	barrierEvery int64
	saved        map[int64]bool
	stopAt       int64
	disk         *training.State
	output       *training.State
	generation   uint64
	err          error

	furthestStep int64          // the highest step that any shard has reached
	seen         map[string]int // counts the rare things that have happened, by name
}

// A process is the part of a server or trainer that faults act on.
type process struct {
	downFor, frozenFor int // ticks
	exited             bool
	exitErr            error
}

func (p *process) running() bool { return p.downFor == 0 && p.frozenFor == 0 && !p.exited }

type server struct {
	process
	config ShardConfig
	shard  *Shard
}

type trainer struct {
	process
	config  NodeConfig
	node    *Node
	streams []*stream // nil while dialling
	weights []float32
	frozen  []float32
	// frozenOf is the last generation whose frozen values the node is known to have.
	frozenOf uint64
	pending  []func()      // computing, saving and the like, which take time
	pulled   func(ok bool) // what the loop does once it has its rows
	spools   int           // the number that the node has made and not released
}

func (t *trainer) later(f func()) { t.pending = append(t.pending, f) }

type stream struct {
	conn     Conn
	from     *trainer
	to       *server
	up, down []Message
	// An end that is gone gets nothing more. The other end learns of it after
	// whatever was still on its way.
	nodeGone, shardGone bool
}

func (w *world) check(ok bool, format string, args ...any) {
	if !ok && w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

func (w *world) startServer(s *server) {
	s.config.Pool = new(store.Pool)
	s.shard = NewShard(s.config)
}

func (w *world) startTrainer(t *trainer) {
	t.config.Started, t.config.Resume, t.config.Spec = w.clock, nil, w.model.spec
	if t.config.Role == training.Chief {
		t.config.Resume = w.disk
	} else if w.model.spec.Sync && w.IntN(2) == 0 {
		t.config.Spec.Replicas = 0
	}
	t.config.SavesMoments = w.durable && t.config.Role == training.Chief
	t.config.NewSpool, t.spools = t.newSpool, 0
	t.node, t.streams, t.pending = NewNode(t.config), make([]*stream, len(w.servers)), nil
	t.weights = make([]float32, w.model.spec.Weights)
	t.frozen, t.frozenOf = nil, 0
	w.drive(t)
}

func (w *world) disconnect(who any) {
	for _, s := range w.streams {
		s.nodeGone = s.nodeGone || who == any(s.from)
		s.shardGone = s.shardGone || who == any(s.to)
		if who == any(s.from) {
			s.up = s.up[:w.IntN(len(s.up)+1)]
		} else if who == any(s.to) {
			s.down = s.down[:w.IntN(len(s.down)+1)]
		}
	}
}

// carry is the wire. It copies a payload only on arrival, so a sender that changes
// one after sending it is caught.
func carry(m Message, pool *store.Pool) Message {
	arrived := Message{Frame: proto.CloneOf(m.Frame)}
	for _, v := range m.Payload {
		arrived.Payload = append(arrived.Payload, pool.Copy(v.Values))
		arrived.Vectors, arrived.VectorLength = arrived.Vectors+1, int64(len(v.Values))
	}
	m.Free()
	return arrived
}

func (w *world) serve(s *server) {
	for _, out := range s.shard.Outputs() {
		i := slices.IndexFunc(w.streams, func(s *stream) bool { return s.conn == out.To })
		w.streams[i].down = append(w.streams[i].down, out.Message)
		w.streams[i].shardGone = w.streams[i].shardGone || out.Close
	}
	if s.exited, s.exitErr = s.shard.Finished(); s.exited {
		for _, stream := range w.streams {
			stream.shardGone = stream.shardGone || stream.to == s
		}
		if errors.Is(s.exitErr, ErrInterrupted) {
			s.process = process{downFor: 1 + w.IntN(8)}
		}
	}
}

func (w *world) drive(t *trainer) {
	for actions := t.node.Actions(); len(actions) > 0; actions = t.node.Actions() {
		for _, action := range actions {
			w.perform(t, action)
		}
	}
}

func (w *world) perform(t *trainer, action Action) {
	later := t.later
	switch a := action.(type) {
	case Dial:
		if s := t.streams[a.Shard]; s != nil {
			s.nodeGone, s.up, t.streams[a.Shard] = true, s.up[:w.IntN(len(s.up)+1)], nil
		}
	case Send:
		w.check(!a.FetchFrozen || a.Generation != t.frozenOf, "the frozen values were fetched twice")
		if a.Init != nil {
			t.frozenOf = a.Generation
		}
		s := t.streams[a.Shard]
		if w.check(s != nil, "sent %v with no session", a.Frame); s != nil {
			s.up = append(s.up, a.Message)
		}
	case Start:
		w.start(t, a)
	case Joined:
		later(func() {
			if t.config.Role == training.Chief {
				if t.node.StopAt(w.stopAt); w.durable {
					t.node.SaveEvery(w.every)
					t.node.BarrierEvery(w.barrierEvery)
				}
			}
			t.node.Begin()
			t.node.Want()
		})
	case Compute:
		t.node.Assemble(t.weights, a.Weights)
		w.check(w.model.rightWeightsFor(a.Batch, t.weights), "batch %d was computed from the wrong weights", a.Batch)
		if a.Frozen != nil {
			w.check(!slices.Equal(a.Frozen, t.frozen), "the frozen values were handed over twice")
			if t.frozen != nil {
				w.seen["frozen values replaced"]++
			}
			t.frozen = slices.Clone(a.Frozen)
		}
		w.checkFrozen(t, t.frozen, "a batch")
		w.compute(t, a.Batch)
	case Pulled:
		t.pulled(a.OK)
	case Applied:
		if w.IntN(10) == 0 {
			t.node.Checkpoint()
		}
		if w.model.tables != nil && w.IntN(10) == 0 {
			w.score(t)
		} else {
			t.node.Want()
		}
	case Score:
		w.checkFrozen(t, a.Variables[w.model.spec.Weights:], "a score")
	case Save:
		w.check(t.spools == len(a.State.Tables), "%d spools are open", t.spools)
		w.checkFrozen(t, a.State.Frozen, "a checkpoint")
		w.check(w.model.rightState(a.State, t.config.SavesMoments), "the checkpoint at step %d is wrong", a.State.Step)
		later(func() {
			w.disk = a.State
			w.saved[a.State.Step] = true
			t.node.Saved()
		})
	case Finished:
		// An early stop can come late, if the chief dies before it has asked for it.
		w.check(a.State.Step >= w.stopAt, "ended at step %d, not %d", a.State.Step, w.stopAt)
		w.check(a.State.Values == nil && t.config.Role != training.Chief || w.model.rightState(a.State, t.config.SavesMoments), "the final state is wrong")
		if a.State.Values != nil {
			w.checkFrozen(t, a.State.Frozen, "the final state")
		}
		later(func() {
			if t.config.Role == training.Chief {
				if w.output = a.State; w.durable {
					w.disk = a.State
				}
			}
			t.node.Leave(nil)
		})
	case Exit:
		t.exited, t.exitErr = true, a.Err
		for _, s := range w.streams {
			s.nodeGone = s.nodeGone || s.from == t
		}
		if errors.Is(a.Err, ErrInterrupted) {
			t.process = process{downFor: 1 + w.IntN(8)}
		}
	}
}

// push hands over a gradient in random buckets, as the training loop does.
func (w *world) push(t *trainer, gradient []float32) {
	block := t.node.shares[0].Codec.BlockLen()
	for len(gradient) > 0 {
		first := w.IntN(len(gradient)) / block * block
		t.node.Push(first, gradient[first:])
		w.drive(t)
		gradient = gradient[:first]
	}
}

// checkFrozen demands the frozen values of the trainer's generation. A chief that
// finishes without joining one has those of its own Start.
func (w *world) checkFrozen(t *trainer, values []float32, user string) {
	t.frozenOf = cmp.Or(t.node.generation, w.generation)
	w.check(slices.Equal(values, w.model.frozen(t.frozenOf)), "%s has the wrong frozen values", user)
}

// start does what the engine's training.Task.Start does.
func (w *world) start(t *trainer, a Start) {
	state := w.disk
	if state == nil && a.Lost {
		t.node.Leave(training.ErrLost)
		return
	}
	w.generation++
	if state == nil {
		if a.Run == "" {
			a.Run = fmt.Sprint("run ", w.generation)
		}
		if state = (&training.State{Run: a.Run, Spec: a.Spec, Values: w.model.history[0], Tables: w.model.emptyTables()}); w.durable {
			w.disk = state
		}
	}
	withFrozen := *state
	withFrozen.Frozen = w.model.frozen(w.generation)
	t.node.Started(&withFrozen, w.generation)
}

// moves lists everything that can happen next, apart from time and faults.
func (w *world) moves() (moves []func()) {
	w.streams = slices.DeleteFunc(w.streams, func(s *stream) bool { return s.nodeGone && s.shardGone })
	for _, s := range w.streams {
		if !s.shardGone && s.to.running() && (len(s.up) > 0 || s.nodeGone) {
			moves = append(moves, func() { w.deliverUp(s) })
		}
		if !s.nodeGone && s.from.running() && (len(s.down) > 0 || s.shardGone) {
			moves = append(moves, func() { w.deliverDown(s) })
		}
	}
	for _, t := range w.trainers {
		if !t.running() {
			continue
		}
		for i, f := range t.pending {
			moves = append(moves, func() {
				t.pending = slices.Delete(t.pending, i, i+1)
				f()
				w.drive(t)
			})
		}
		for shard, s := range t.streams {
			if s == nil && w.servers[shard].running() {
				moves = append(moves, func() { w.connect(t, shard) })
			}
		}
	}
	return moves
}

func (w *world) connect(t *trainer, shard int) {
	w.lastConn++
	s := &stream{conn: w.lastConn, from: t, to: w.servers[shard]}
	w.streams, t.streams[shard] = append(w.streams, s), s
	s.to.shard.Open(s.conn)
	t.node.Opened(shard)
	w.drive(t)
}

func (w *world) deliverUp(s *stream) {
	defer w.serve(s.to)
	if len(s.up) == 0 {
		s.shardGone = true
		s.to.shard.Closed(s.conn)
		return
	}
	m := carry(s.up[0], s.to.config.Pool)
	if s.up = s.up[1:]; s.to.shard.Admit(s.conn, m.Frame) {
		w.noteRows(s.to, m)
		s.to.shard.Receive(s.conn, m)
		w.furthestStep = max(w.furthestStep, s.to.shard.globalStep())
	}
}

func (w *world) deliverDown(s *stream) {
	defer w.drive(s.from)
	node, shard := s.from.node, s.to.config.Index
	if len(s.down) == 0 {
		s.nodeGone = true
		node.Broken(shard)
		return
	}
	m := carry(s.down[0], node.Pool(shard))
	s.down = s.down[1:]
	w.check(node.Admit(shard, m.Frame), "a shard sent a bad payload with %v", m.Frame)
	if m.Changes && m.Vectors > 1 {
		w.seen["several changes sent at once"]++
	}
	node.Receive(shard, m)
}

func (w *world) tick() {
	w.clock++
	// wake reports whether the process is due to be started again.
	wake := func(p *process) bool {
		p.frozenFor = max(0, p.frozenFor-1)
		if p.downFor > 0 {
			p.downFor--
			return p.downFor == 0
		}
		return false
	}
	for _, s := range w.servers {
		if wake(&s.process) {
			w.startServer(s)
		}
		if s.running() {
			s.shard.Tick(MaxTick)
			w.serve(s)
		}
	}
	for _, t := range w.trainers {
		if wake(&t.process) {
			w.startTrainer(t)
		}
		if t.running() {
			t.node.Tick(MaxTick)
			w.drive(t)
		}
	}
}

// fault does one random harm, and names it.
func (w *world) fault(killServers, killChief bool) string {
	s, t := w.servers[w.IntN(len(w.servers))], w.trainers[w.IntN(len(w.trainers))]
	mayDie := t.running() && (killChief || t.config.Role != training.Chief)
	switch kind := w.IntN(7); {
	case kind == 0 && killServers && s.running():
		s.downFor = 1 + w.IntN(12)
		w.disconnect(s)
		return "ps killed"
	case kind == 6 && killServers && s.running() && w.output == nil:
		s.shard.Interrupt()
		w.serve(s)
		return "ps interrupted"
	case kind == 1 && mayDie:
		t.downFor = 1 + w.IntN(12)
		w.disconnect(t)
		return fmt.Sprint(pb.Role(t.config.Role), " killed")
	case kind == 2 && mayDie:
		t.node.Interrupt()
		w.drive(t)
		return "interrupted"
	case kind == 3 && t.running():
		t.frozenFor = 1 + w.IntN(30)
		return "node stalled"
	case kind == 4 && s.running():
		s.frozenFor = 1 + w.IntN(12)
		return "ps stalled"
	case kind == 5 && len(w.streams) > 0:
		// One stream becomes two halves, each of which learns of the cut in its own time.
		cut := w.streams[w.IntN(len(w.streams))]
		half := *cut
		half.nodeGone, half.up, half.down = true, cut.up[:w.IntN(len(cut.up)+1)], nil
		cut.conn, cut.shardGone, cut.up, cut.down = -cut.conn, true, nil, cut.down[:w.IntN(len(cut.down)+1)]
		w.streams = append(w.streams, &half)
		return "stream cut"
	}
	return ""
}

const simulatedTimeout = time.Minute
