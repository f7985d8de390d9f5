package protocol

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

func init() { pageLen = func(graph.Table, int) int { return 2 } }

// A toyTable has the record of each made row, by its id.
type toyTable map[int32][]float32

// addTables gives some jobs one or two tables, and works out what a lone process would make of them.
func (m *toyModel) addTables(r *rand.Rand) {
	spec := &m.spec
	if spec.LocalSteps > 0 || spec.Compression != "" || spec.Momentum != 0 || r.IntN(4) == 0 {
		return
	}
	for _, name := range []string{"a", "b"}[:1+r.IntN(2)] {
		table := training.Table{Table: graph.Table{Name: name, Rows: 1 + r.IntN(12), Width: 1 + r.IntN(3)}, Rate: spec.LearningRate}
		if spec.Sync {
			// In async mode rows count whole numbers, which do not depend on the order of the batches.
			table.Sigma, table.Seed, table.WeightDecay = 1, r.Uint64(), 0.01
		}
		spec.Tables = append(spec.Tables, table)
	}
	if spec.Sync && spec.Rule == optim.SGD && r.IntN(2) == 0 {
		spec.Tables[0].Frozen = len(spec.Tables) > 1
	}
	m.tables = [][]toyTable{slices.Repeat([]toyTable{{}}, len(spec.Tables))}
	for step := range spec.Steps {
		var next []toyTable
		for i := range spec.Tables {
			next = append(next, m.updateTable(i, step))
		}
		m.tables = append(m.tables, next)
	}
}

// updateTable is the reference for one step. It knows nothing of shards or of the store.
func (m *toyModel) updateTable(index int, step int64) toyTable {
	table := m.spec.Tables[index]
	sums := toyTable{}
	for batch := step * int64(m.spec.Replicas); batch < (step+1)*int64(m.spec.Replicas); batch++ {
		gradient := m.rowGradients(batch, m.rowsAt(batch, step))[index]
		for i, id := range gradient.IDs {
			if sums[id] == nil {
				sums[id] = make([]float32, table.Width)
			}
			for j, g := range gradient.Row(i, table.Width) {
				sums[id][j] += g
			}
		}
	}
	next := maps.Clone(m.tables[step][index])
	rule, c := m.spec.TableUpdate(table, step)
	for id, sum := range sums {
		record := append(m.record(index, step, id), make([]float32, 2*table.Width)...)
		w := table.Width
		simd.Portable.Update(rule, record[:w], record[:w], sum, record[w:], record[2*w:], &c)
		next[id] = record[:m.spec.RecordVectors(table)*w]
	}
	return next
}

// record returns a copy of a row's record, or just its starting values.
func (m *toyModel) record(index int, step int64, id int32) []float32 {
	if made := m.tables[step][index][id]; made != nil {
		return slices.Clone(made)
	}
	table := m.spec.Tables[index].Table
	start := sparse.Rows{IDs: []int32{id}, Values: make([]float32, table.Width)}
	_ = sparse.Empty(table).Lookup(start)
	return start.Values
}

// rowsAt returns the rows that a batch uses, as a lone process has them at a step.
func (m *toyModel) rowsAt(batch, step int64) []sparse.Rows {
	random := rand.New(rand.NewPCG(uint64(batch), 0))
	rows := make([]sparse.Rows, len(m.spec.Tables))
	for i, table := range m.spec.Tables {
		for id := range table.Rows {
			if random.IntN(2) == 0 {
				rows[i].IDs = append(rows[i].IDs, int32(id))
				rows[i].Values = append(rows[i].Values, m.record(i, step, int32(id))[:table.Width]...)
			}
		}
	}
	return rows
}

func (m *toyModel) rowGradients(batch int64, rows []sparse.Rows) []sparse.Rows {
	gradients := make([]sparse.Rows, len(rows))
	for i, table := range m.spec.Tables {
		if table.Frozen {
			continue
		}
		gradients[i] = rows[i].Clone()
		for j, value := range rows[i].Values {
			gradients[i].Values[j] = 1
			if m.spec.Sync {
				gradients[i].Values[j] = value/3 + 1/float32(batch*7%11+int64(j)+1) - 0.2
			}
		}
	}
	return gradients
}

func (m *toyModel) rightTables(s *training.State, withMoments bool) bool {
	right := len(s.Tables) == len(m.spec.Tables)
	for i, reader := range s.Tables {
		got := toyTable{}
		vectors := fetchedVectors(&m.spec, m.spec.Tables[i], !withMoments)
		_ = sparse.EachPage(reader, vectors, func(page sparse.Rows) error {
			for j, id := range page.IDs {
				got[id] = slices.Clone(page.Row(j, vectors*reader.Table().Width))
			}
			return nil
		})
		starts := func(got, record []float32) bool { return slices.Equal(got, record[:len(got)]) }
		right = right && maps.EqualFunc(got, m.tables[s.Step][i], starts)
	}
	return right
}

func (m *toyModel) emptyTables() (tables []sparse.Reader) {
	for _, table := range m.spec.Tables {
		tables = append(tables, sparse.Empty(table.Table))
	}
	return tables
}

// A simulatedSpool outlives its release, so that it can also stand for a checkpoint's file.
type simulatedSpool struct {
	*sparse.Memory
	trainer *trainer
}

func (s simulatedSpool) Release() { s.trainer.spools-- }

func (t *trainer) newSpool(table graph.Table, vectors int) (sparse.Appender, error) {
	t.spools++
	return simulatedSpool{sparse.NewMemory(table, sparse.Whole, vectors), t}, nil
}

// compute does what the training loop does with a batch, once it has the weights.
func (w *world) compute(t *trainer, batch int64) {
	push := func() { w.push(t, w.model.gradient(batch, t.weights)) }
	if w.model.tables == nil {
		t.later(push)
		return
	}
	step := batch / int64(w.model.spec.Replicas)
	want := w.model.rowsAt(batch, step)
	rows := w.model.rowsAt(batch, 0)
	t.later(func() { t.node.PullRows(rows) })
	t.pulled = func(ok bool) {
		if !ok {
			t.node.Want()
			return
		}
		same := slices.EqualFunc(want, rows, func(a, b sparse.Rows) bool { return slices.Equal(a.Values, b.Values) })
		w.check(same || !w.model.spec.Sync || w.furthestStep >= step+2, "batch %d was computed from the wrong rows", batch)
		t.later(func() {
			t.node.PushRows(w.model.rowGradients(batch, rows))
			push()
		})
	}
}

// score reads some rows between two batches, as a hook may.
func (w *world) score(t *trainer) {
	t.node.LookUpRows(w.model.rowsAt(0, 0))
	t.pulled = func(ok bool) {
		w.check(ok || !t.node.state.active(), "a lookup failed while the job went on")
		t.node.Want()
	}
}

// noteRows counts the rare things that a shard is about to do with its tables.
func (w *world) noteRows(s *server, m Message) {
	g := s.shard.generation
	switch {
	case m.Rows.GetKind() == pb.Rows_KIND_LOAD:
		w.seen["rows restored"]++
	case g == nil || g.id != m.Generation:
	case m.Rows.GetKind() == pb.Rows_KIND_PULL && m.Rows.Step >= 0 && m.Rows.Step == g.store.Step()-1:
		w.seen["rows from the undo log"]++
	case m.Rows.GetKind() == pb.Rows_KIND_FETCH && m.Rows.First > 0:
		w.seen["a table of several pages"]++
	case m.Push != nil && slices.ContainsFunc(s.shard.peers, func(p *peer) bool { return p.tables.snapshot != nil }):
		w.seen["rows changed during a checkpoint"]++
	}
}
