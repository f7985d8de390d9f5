// Package trace is the only code that knows Gorgonia's insides. It presents our ops to
// Gorgonia, runs a model function, and lowers the result. To lower a Gorgonia graph is
// to say the same in the ops of package graph.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
)

// A Func builds a model over x, a batch of the first input, and its targets y.
type Func func(b *Builder, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error)

// A Config is what a model is traced for.
type Config struct {
	Inputs []graph.Field
	Target graph.Field
	Batch  int
	// Seed gives their values to the layers that Builder.Use makes constant.
	Seed uint64
	// Frozen reports whether the job freezes the variable of that name.
	Frozen func(name string) bool
	// Group returns the number of a Trained variable's optimizer group.
	Group func(name string) int
}

// A Traced is a model at one batch size.
type Traced struct {
	// Variables is the table of variables, in the order of the flat vector that holds them:
	// the Trained ones by their groups, then the State ones, and then the Frozen ones.
	Variables []*Variable
	// Tables are the variables that are not in that vector.
	Tables []*Table
	// Output and Loss belong to the training graph.
	Output, Loss *graph.Node
	// Evaluation is the output for predictions and scores, once its dropouts are left out.
	Evaluation *graph.Node
	// Values are those of the training graph that the model has named.
	Values []Value
	// Warnings are doubts about the model that its author should see.
	Warnings []string
}

// building is held while Gorgonia makes nodes. It pools them across graphs
// without locking, so even separate graphs cannot be built at once.
var building sync.Mutex

// Build calls f, which may make Gorgonia nodes, with a new Builder. It returns the
// first of the Builder's error, a panic and f's error.
func Build(f func(*Builder) error) (err error) {
	building.Lock()
	defer building.Unlock()
	// Gorgonia's own rewriting turns a softmax whose logarithm is taken into a
	// log-softmax for all its users. patterns.go does the same work without harm.
	if stabilizing() {
		gorgonia.UseNonStable()
		defer gorgonia.UseStabilization()
	}
	b := &Builder{
		layerNames:  map[string]bool{},
		weightNames: map[string]bool{},
		own:         map[*gorgonia.Node]ownWeight{},
		tables:      map[*gorgonia.Node]*ownTable{},
		frozen:      map[*gorgonia.Node]bool{},
	}
	defer func() {
		// Gorgonia panics on many mistakes, and on the nil that follows a layer's error.
		if p := recover(); p != nil {
			err = fmt.Errorf("building the graph: %v", p)
		}
		err = cmp.Or(b.err, err)
	}()
	return f(b)
}

// stabilizing reports whether Gorgonia's rewriting is on, which it offers no way to ask.
// That rewriting also cancels a double negation.
func stabilizing() bool {
	x := variable(gorgonia.NewGraph(), "x", graph.Float32, nil)
	negated := gorgonia.Must(gorgonia.Neg(x))
	return gorgonia.Must(gorgonia.Neg(negated)) == x
}

// Run traces the model of a training job.
func Run(model Func, config Config) (*Traced, error) {
	var traced *Traced
	err := Build(func(b *Builder) error {
		if err := b.addFields(config); err != nil {
			return err
		}
		output, loss, err := model(b, b.inputs[0].node, b.target.node)
		if b.err != nil || err != nil {
			return err
		}
		if output == nil || loss == nil {
			return errors.New("the model returned no output or no loss")
		}
		traced, err = b.lowerModel(config, output, loss)
		if err != nil {
			return err
		}
		return traced.differentiate()
	})
	return traced, err
}

// lowerModel makes the training graph, the evaluation graph and the table of variables.
func (b *Builder) lowerModel(config Config, output, loss *gorgonia.Node) (*Traced, error) {
	table := newTable(b, config)
	training := b.newLowering(table)
	t := &Traced{Loss: training.lower(loss)}
	usedByLoss := len(table.variables)
	tablesUsedByLoss := len(table.tables)
	t.Output = training.lower(output)
	t.Values = b.lowerValues(training)
	if training.Err != nil {
		return nil, training.Err
	}
	t.Evaluation = t.Output
	t.Warnings = training.warnings
	if training.modesDiffer {
		evaluation := b.newLowering(table)
		evaluation.evaluating = true
		t.Evaluation = evaluation.lower(output)
		if evaluation.Err != nil {
			return nil, evaluation.Err
		}
		if evaluation.hasDropoutMissingFrom(training) {
			return nil, errors.New("only the evaluation side of ByMode uses a Dropout, which would do nothing: dropout acts in training alone")
		}
	}
	if t.Loss.Len() != 1 {
		return nil, fmt.Errorf("the loss must be one number, but has shape %v", t.Loss.Shape)
	}
	if err := compile.CheckConstantIndexes(append(t.TrainingRoots(), t.Evaluation)...); err != nil {
		return nil, err
	}
	var err error
	t.Tables, err = table.finishTables(tablesUsedByLoss)
	if err != nil {
		return nil, err
	}
	t.Variables, err = table.finish(usedByLoss)
	return t, err
}

// differentiate gives each Trained variable its gradient, and each table that is not frozen.
func (t *Traced) differentiate() error {
	var leaves []*graph.Node
	var updates []**graph.Node // These say where the gradient by each leaf goes.
	for _, v := range t.Variables {
		if v.Role == graph.Trained {
			leaves = append(leaves, v.node)
			updates = append(updates, &v.Update)
		}
	}
	for _, table := range t.Tables {
		if !table.Frozen {
			leaves = append(leaves, table.Rows)
			updates = append(updates, &table.Gradient)
		}
	}
	gradients, err := Gradients(t.Loss, leaves, nil)
	for i, gradient := range gradients {
		*updates[i] = gradient
	}
	return err
}

// Layout lists every variable.
func (t *Traced) Layout() graph.Layout {
	var layout graph.Layout
	for _, v := range t.Variables {
		layout = append(layout, v.Weight)
	}
	return layout
}

// LayoutAsMade lists every variable in the order in which the model makes them.
func (t *Traced) LayoutAsMade() graph.Layout {
	asMade := &Traced{Variables: slices.Clone(t.Variables)}
	slices.SortStableFunc(asMade.Variables, func(a, b *Variable) int { return cmp.Compare(a.made, b.made) })
	return asMade.Layout()
}

// Updates lists the Update of each variable that is not Frozen.
func (t *Traced) Updates() []*graph.Node {
	var updates []*graph.Node
	for _, v := range t.Variables {
		if v.Role != graph.Frozen {
			updates = append(updates, v.Update)
		}
	}
	return updates
}

// BackwardOrder lists the indexes of Updates, starting with the variable that the model made last.
func (t *Traced) BackwardOrder() []int {
	order := make([]int, len(t.Updates()))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(t.Variables[b].made, t.Variables[a].made) })
	return order
}

// Initial returns the values of every variable that a job with this seed starts from.
func (t *Traced) Initial(seed uint64) []float32 {
	layout := t.Layout()
	flat := make([]float32, layout.Len())
	for i, values := range layout.Split(flat) {
		v := t.Variables[i]
		v.init(values, stream(seed, v.Name))
	}
	return flat
}
