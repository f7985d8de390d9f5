package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/dense"
)

// A Variable is one row of a model's table of variables.
type Variable struct {
	graph.Weight
	Role graph.Role
	// Group is the number of a Trained variable's optimizer group.
	Group int
	// Rate is the share of a State variable that each step replaces.
	Rate float64
	// Update is what a batch gives the variable: a gradient if it is Trained, the batch's
	// statistic if it is State, and nothing if it is Frozen.
	Update *graph.Node

	node *graph.Node
	init Initializer
	// made orders the variables as the model made them.
	made int64
	// statistics has one node for each use of a State variable's layer.
	statistics []*graph.Node
}

// A table collects the variables of a model as its graphs are lowered.
type table struct {
	builder   *Builder
	config    Config
	variables []*Variable // These are in the order in which they were met.
	byNode    map[*gorgonia.Node]*Variable
	tables    []*Table

	// These belong to batch norm.
	averages   map[string]runningAverages
	stockNames map[*gorgonia.Node]string
}

func newTable(b *Builder, config Config) *table {
	return &table{
		builder:    b,
		config:     config,
		byNode:     map[*gorgonia.Node]*Variable{},
		averages:   map[string]runningAverages{},
		stockNames: map[*gorgonia.Node]string{},
	}
}

func (t *table) add(b *graph.Builder, v *Variable) *Variable {
	v.node = b.Node(graph.Op{Kind: graph.Param, Name: v.Name, Dims: v.Shape})
	t.variables = append(t.variables, v)
	return v
}

// variable lowers a Gorgonia variable that is not one of the data's fields.
func (l *lowering) variable(n *gorgonia.Node) (*graph.Node, error) {
	t := l.table
	if known := t.byNode[n]; known != nil {
		return known.node, nil
	}
	leftOut := len(t.builder.chosen) > 0 && !slices.Contains(t.builder.chosen, n)
	if start := t.builder.Start(n); leftOut && start != nil {
		return l.Node(graph.Op{Kind: graph.Const, Dims: n.Shape(), Values: start(t.config.Seed)}), nil
	}
	if leftOut || TypeOf(n) == graph.Int32 {
		return l.constant(n)
	}

	name := nameOf(n)
	own, err := t.builder.weightOf(n)
	if err != nil {
		l.blamed = true
		return nil, fmt.Errorf("weight %q of shape %v: %w", name, []int(n.Shape()), err)
	}
	v := &Variable{
		Weight: graph.Weight{Name: name, Shape: slices.Clone(n.Shape()), Transposed: own.transposed},
		Role:   graph.Frozen,
		init:   own.init,
		made:   n.ID(),
	}
	if !t.builder.frozen[n] && !t.config.Frozen(name) {
		v.Role = graph.Trained
		v.Group = t.config.Group(name)
	}
	t.byNode[n] = t.add(&l.Builder, v)
	return v.node, nil
}

// weightOf describes a variable that a layer made, or that the user made with a value.
func (b *Builder) weightOf(n *gorgonia.Node) (ownWeight, error) {
	if w, ok := b.own[n]; ok {
		return w, nil
	}
	if err := checkName(nameOf(n)); err != nil {
		return ownWeight{}, err
	}
	if n.Value() == nil {
		return ownWeight{}, errors.New("it has no starting value: make it with gorgonia.WithInit or gorgonia.WithValue")
	}
	start, err := dense.Float32s(n.Value())
	return ownWeight{init: func(values []float32, _ *rand.Rand) { copy(values, start) }}, err
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("give it a name with gorgonia.WithName, since Gorgonia merges unnamed variables of one shape")
	case name == "__metadata__" || strings.HasPrefix(name, "optimizer."):
		return errors.New("checkpoints reserve that name")
	case !utf8.ValidString(name):
		return errors.New("a file cannot hold that name, since it is not UTF-8")
	}
	return nil
}

// roleOrder is the order of the roles in the flat vector.
var roleOrder = []graph.Role{graph.Trained, graph.State, graph.Frozen}

// finish checks the variables and sorts them. The first usedByLoss were met in the loss.
func (t *table) finish(usedByLoss int) ([]*Variable, error) {
	isTrained := func(v *Variable) bool { return v.Role == graph.Trained }
	if usedByLoss == 0 && len(t.tables) == 0 {
		return nil, errors.New("the loss depends on no weight")
	}
	if !slices.ContainsFunc(t.variables[:usedByLoss], isTrained) && !slices.ContainsFunc(t.tables, isTrainedTable) {
		return nil, errors.New("the loss depends on no weight that is not frozen")
	}
	for _, v := range t.variables[usedByLoss:] {
		if isTrained(v) {
			return nil, fmt.Errorf("the output uses weight %q, but the loss does not", v.Name)
		}
	}
	var b graph.Builder
	for _, v := range t.variables {
		if v.Role == graph.State {
			v.combineStatistics(&b)
		}
	}
	slices.SortStableFunc(t.variables, func(x, y *Variable) int {
		return cmp.Or(
			cmp.Compare(slices.Index(roleOrder, x.Role), slices.Index(roleOrder, y.Role)),
			cmp.Compare(x.Group, y.Group),
			cmp.Compare(x.Rate, y.Rate),
			cmp.Compare(x.made, y.made),
		)
	})
	return t.variables, b.Err
}
