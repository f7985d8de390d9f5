package training

import (
	"fmt"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training/sparse"
)

// A Table is one of a job's large embeddings, with the settings of its optimizer group.
type Table struct {
	graph.Table
	// Frozen says that no update changes the rows.
	Frozen      bool    `json:"frozen,omitempty"`
	Rate        float64 `json:"rate"`
	WeightDecay float64 `json:"weight_decay"`
}

func (t Table) segment() Segment {
	return Segment{Role: graph.Trained, Rate: t.Rate, WeightDecay: t.WeightDecay}
}

// RecordVectors returns the number of vectors that a row of the table has: its values,
// and each of its moments.
func (s Spec) RecordVectors(table Table) int {
	if table.Frozen {
		return 1
	}
	return 1 + s.optimizerRule().Moments()
}

// TableBytes returns the memory that a share of the job's tables takes once all its rows are made.
func (s Spec) TableBytes(share sparse.Share) int {
	bytes := 0
	for _, table := range s.Tables {
		bytes += share.Bytes(table.Table, s.RecordVectors(table))
	}
	return bytes
}

// TableUpdate returns the rule and the scalars of a table's next update, after done updates.
//
// They are those of a dense variable, applied to only the rows in use. That is what PyTorch's
// SGD and Adagrad do with a sparse gradient. Its SparseAdam differs from its Adam in one more
// way: it adds epsilon before it corrects the second moment's bias, and not after.
func (s Spec) TableUpdate(table Table, done int64) (plan.Rule, plan.Coefficients) {
	rule := s.optimizerRule()
	c := s.Coefficients(table.segment(), done)
	if rule == plan.Adam {
		c.Epsilon *= c.Unbias
	}
	return rule, c
}

func (s Spec) checkTables() error {
	if len(s.Tables) > graph.MaxTables {
		return fmt.Errorf("a job may have %d tables, not %d", graph.MaxTables, len(s.Tables))
	}
	for _, table := range s.Tables {
		if err := table.Check(); err != nil {
			return err
		}
		if err := s.checkTrainable(table); err != nil {
			return err
		}
	}
	return nil
}

func (s Spec) checkTrainable(table Table) error {
	const format = "a job with a table, such as %.80s, cannot have %s"
	switch {
	case s.LocalSteps > 0:
		return fmt.Errorf(format, table.Name, "local steps, since no worker holds the table")
	case s.Compression != "":
		return fmt.Errorf(format, table.Name, "compression, since rows travel as float32")
	case table.Frozen:
		return nil
	case s.Momentum != 0:
		return fmt.Errorf(format, table.Name, "momentum, which would move every row in every step: use adagrad, adam or plain sgd")
	case s.Rule == optim.RMSprop:
		return fmt.Errorf(format, table.Name, "the rmsprop optimizer, which has no sparse form: use adagrad, adam or sgd")
	}
	return s.optimizerOf(table.segment()).Check()
}
