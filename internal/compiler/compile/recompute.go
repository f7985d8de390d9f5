package compile

import (
	"github.com/trainer/trainer/internal/compiler/graph"
)

// recomputeNorms saves the memory of each layer norm's result between the forward pass and the
// gradient of the weights that follow it. The norm's input is kept for its own gradient anyway,
// and the norm costs little beside a product. So that product gets a norm of its own.
//
// It changes the nodes, which must be the copies that simplify has made.
func recomputeNorms(roots []*graph.Node) {
	for _, n := range graph.Sorted(roots...) {
		// The gradient by a Dense layer's weight has this form.
		if n.Kind != graph.MatMul || !n.TransA {
			continue
		}
		for i, in := range n.In {
			if in.Storage().Kind == graph.LayerNorm {
				again := *in.Storage()
				n.In[i] = new(graph.Builder).Reshape(&again, in.Shape...)
			}
		}
	}
}
