package optim

// A Group gives some variables a learning rate and a weight decay of their own. The rule,
// the momentum and the shape of the schedule are still the Optimizer's. So the group's rate
// falls to the same share of itself as the Optimizer's does with a MinLearningRate.
type Group struct {
	// Variables are names, in which * stands for any text, as in "*.bias". Each must match
	// some variable. A variable belongs to the first group that names it.
	Variables []string
	// LearningRate is the Optimizer's if it is zero.
	LearningRate float64
	// WeightDecay replaces the Optimizer's, so zero turns it off.
	WeightDecay float64
}
