package compile

import (
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// A batch norm does so little arithmetic that its time goes on reading and writing memory. So
// its kernels also do the steps that surround it in a residual network.

// batchNormTask returns the task of a BatchNorm. It adds a shortcut and applies a ReLU, where
// those are the only use of the result.
func (f *fuser) batchNormTask(n *graph.Node) *task {
	t := f.pairTask(n)
	if sum := f.onlyUse(t.result, plan.Add); sum != nil && sum.In[0].Len() == sum.In[1].Len() {
		t.shortcut = sum.In[1-slices.Index(sum.In, t.result)]
		t.result = sum
	}
	if activated := f.onlyUse(t.result, plan.ReLU); activated != nil {
		t.activation = plan.ReLU
		t.result = activated
	}
	return t
}

// onlyUse returns the node that applies a function to n, if nothing else uses n and no
// other task has taken that node. Otherwise it returns nil.
func (f *fuser) onlyUse(n *graph.Node, function plan.Func) *graph.Node {
	users := f.users[n]
	if len(users) != 1 || users[0] == nil {
		return nil
	}
	user := users[0]
	if user.Kind != graph.Map || user.Func != function || user.Len() != n.Len() || f.claimed[user] != nil {
		return nil
	}
	return user
}

// batchNormGradTask returns the task of a BatchNormGrad. It first applies the gradient of a
// ReLU, if nothing else needs that.
func (f *fuser) batchNormGradTask(n *graph.Node) *task {
	t := f.pairTask(n)
	gradient := n.In[0]
	if gradient.Kind != graph.Map || gradient.Func != plan.ReLUGrad || gradient.In[0].Len() != gradient.In[1].Len() {
		return t
	}
	for _, user := range f.users[gradient] {
		if user == nil || user != t.result && user != t.second {
			return t
		}
	}
	t.inputs = slices.Concat(gradient.In[:1], n.In[1:])
	t.activated = gradient.In[1]
	return t
}

// claimBatchNorms makes their tasks before any other, since either of a task's two results
// may be needed first.
func (f *fuser) claimBatchNorms(nodes []*graph.Node) {
	for _, n := range nodes {
		var t *task
		switch n.Kind {
		case graph.BatchNorm:
			t = f.batchNormTask(n)
		case graph.BatchNormGrad:
			t = f.batchNormGradTask(n)
		default:
			continue
		}
		f.claimed[t.result] = t
		f.claimed[t.second] = t
	}
}
