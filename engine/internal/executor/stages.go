package executor

import (
	"slices"

	"github.com/trainer/trainer/engine/internal/lookup"
	"github.com/trainer/trainer/internal/compiler/compile"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/training"
)

// buffers says where in the arena the host finds things.
type buffers struct {
	fields   []plan.Buffer // There is one for each of the data's fields.
	weights  plan.Buffer   // These are the Trained variables, and then the State variables.
	frozen   plan.Buffer
	gradient plan.Buffer // It mirrors the weights. A State variable's part is the batch's statistic.
	status   plan.Buffer
	values   []plan.Buffer // There is one for each of the model's named values.
	// rowGradients has the gradient by the rows of each table. It is absent for a frozen one.
	rowGradients []plan.Buffer
	// lastBucket is the start of the gradient, which only the compute stage finishes.
	lastBucket plan.Buffer
	// stepGradient is what the device's update applies: the gradient, or the sum of several replicas' gradients.
	stepGradient plan.Buffer
	// results lists the buffers that the host takes after every batch.
	results []plan.Buffer
}

// stages holds the numbers of the plan's stages. A GPU replays each stage as one launch,
// so there are as few as can be.
type stages struct {
	gather  int
	buckets []bucket // Their stages come before the compute stage.
	compute int
	// A Fused executor has an update for each segment. The first also computes the gradient,
	// unless the executor sums replicas.
	updates []update
	// Only an executor that sums replicas has these.
	startSum, addToSum int
	// Only a job with local steps has these.
	beginUnit, endUnit int
}

type update struct {
	training.Span
	stage   int
	moments plan.Buffer // The span's part of each moment follows that of the one before.
}

func part(b plan.Buffer, from, to int) plan.Buffer {
	return plan.Buffer{Offset: b.Offset + from, Len: to - from}
}

// load compiles a training step and puts it on the device.
func (e *Executor) load() error {
	layout := e.Model.Layout()
	unit := compile.New(layout)
	e.memory = buffers{
		weights: part(unit.Weights, 0, e.Spec.Weights),
		frozen:  part(unit.Weights, e.Spec.Weights, unit.Weights.Len),
	}
	if err := e.reserveFields(unit); err != nil {
		return err
	}
	e.memory.gradient = unit.Reserve(e.Spec.Weights)
	e.memory.lastBucket = e.memory.gradient
	e.memory.stepGradient = e.memory.gradient
	e.memory.status = unit.Reserve(statusLen)

	// The roots are computed in order. The last layer's gradient goes before the earlier
	// layers', so that the memory of activations is freed early.
	roots := []*graph.Node{e.Model.Loss}
	into := []plan.Buffer{e.statusValue(statusLoss)}
	updates := e.Model.Updates()
	parts := compile.Parts(layout[:len(updates)], e.memory.gradient)
	for _, i := range e.Model.BackwardOrder() {
		roots = append(roots, updates[i])
		into = append(into, parts[i])
	}
	rowRoots, rowsInto := e.reserveRowGradients(unit)
	roots = append(roots, rowRoots...)
	into = append(into, rowsInto...)
	for _, value := range e.Model.Values {
		kept := unit.Reserve(value.Node.Len())
		e.memory.values = append(e.memory.values, kept)
		roots = append(roots, value.Node)
		into = append(into, kept)
	}
	ops, err := unit.Ops(roots, into)
	if err != nil {
		return err
	}
	plan.SetPrecision(ops, e.Precision)
	if e.Spec.ClipNorm > 0 {
		gradients := append([]plan.Buffer{e.trainedGradient()}, e.memory.rowGradients...)
		ops = append(ops, clippingOps(unit, e.Spec.ClipNorm, gradients...)...)
	}
	e.tables, err = lookup.New(unit, e.Model.TableList(), e.fieldOps())
	if err != nil {
		return err
	}

	e.stages = stages{}
	if e.table != nil {
		gather := plan.Gather{X: e.memory.fields[0], Y: e.memory.fields[1], Table: e.table, Rows: e.Batch}
		if e.queued {
			ops = slices.Insert(ops, 0, plan.Op(gather))
		} else {
			e.stages.gather = unit.Stage(gather)
		}
	}
	switch {
	case e.sumsReplicas():
		e.addSumStages(unit, ops)
		e.addUpdates(unit, nil)
	case e.Fused:
		e.addUpdates(unit, ops)
	case e.Overlaps:
		rest := e.addBuckets(unit, ops)
		e.stages.compute = unit.Stage(rest...)
	default:
		e.stages.compute = unit.Stage(ops...)
	}
	if e.Spec.LocalSteps > 0 {
		e.addUnitStages(unit)
	}
	e.memory.results = e.batchResults()
	e.program, err = unit.Load(e.Device.Load)
	return err
}

// fieldOps returns the op that stands for a batch of each of the data's fields.
func (e *Executor) fieldOps() []graph.Op {
	var fields []graph.Op
	for _, input := range e.Data.Inputs() {
		fields = append(fields, input.InputOp(e.Batch))
	}
	return append(fields, e.Data.Target().TargetOp(e.Batch))
}

// reserveFields finds the memory of each field, and the limits of its ids.
func (e *Executor) reserveFields(unit *compile.Unit) error {
	e.limits = nil
	for _, field := range e.fieldOps() {
		limits, err := compile.LimitsOf(field, e.Model.TrainingRoots()...)
		if err != nil {
			return err
		}
		e.limits = append(e.limits, limits)
		e.memory.fields = append(e.memory.fields, unit.Field(field))
	}
	return nil
}

// addUpdates adds a stage for each segment, because each has its own coefficients. The
// first stage starts with the ops that compute the gradient, if any are given.
func (e *Executor) addUpdates(unit *compile.Unit, compute []plan.Op) {
	for i, span := range e.Spec.Spans(0, e.Spec.Weights) {
		rule := e.Spec.RuleOf(span.Segment)
		op := plan.Update{
			Weights:  part(e.memory.weights, span.From, span.To),
			Grad:     part(e.memory.stepGradient, span.From, span.To),
			State:    unit.Reserve(rule.Moments() * span.Len),
			Overflow: e.statusValue(statusOverflow),
			Rule:     rule,
		}
		var ops []plan.Op
		if i == 0 {
			ops = compute
			// The update checks the loss too, which saves a GPU the launch of a kernel.
			op.Loss = e.statusValue(statusLoss)
			op.LossCheck = e.statusValue(statusLossCheck)
		}
		stage := unit.Stage(append(ops, op)...)
		e.stages.updates = append(e.stages.updates, update{Span: span, stage: stage, moments: op.State})
	}
}
