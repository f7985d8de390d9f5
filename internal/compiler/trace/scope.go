package trace

import (
	"fmt"
	"math/rand/v2"
)

// A Scope says how layers make their variables.
type Scope struct {
	// Path is the name of a layer. Without one, layers are numbered.
	Path   string
	NoBias bool
	// Init, if set, replaces a layer's own way of starting its weights.
	Init func(values []float32, fanIn int, random *rand.Rand)
}

// In returns a handle on the same model that carries a scope. Only Scope and Root may be called on it.
func (b *Builder) In(scope Scope) *Builder { return &Builder{root: b.Root(), scope: &scope} }

// Root returns the Builder that holds the model.
func (b *Builder) Root() *Builder {
	if b.root == nil {
		return b
	}
	return b.root
}

// Scope returns what In was given. It returns false for the root, whose scope is empty.
func (b *Builder) Scope() (Scope, bool) {
	if b.scope == nil {
		return Scope{}, false
	}
	return *b.scope, true
}

// NextLayer returns the prefix for the names of another layer's weights.
func (b *Builder) NextLayer() string {
	name := fmt.Sprintf("layers.%d", b.layers)
	b.layers++
	return b.ClaimName(name)
}

// ClaimName returns the name of a layer, unless another has it. Gorgonia would silently merge their weights.
func (b *Builder) ClaimName(name string) string {
	if err := checkName(name + ".weight"); err != nil {
		b.Fail(fmt.Errorf("a layer cannot be called %q: %w", name, err))
	}
	if b.layerNames[name] {
		b.Fail(fmt.Errorf("two layers are called %q: give each a Scope of its own", name))
	}
	b.layerNames[name] = true
	return name
}

// Blame calls build, and makes any error that arises in it start with the name of a layer.
func (b *Builder) Blame(layer string, build func()) {
	failedBefore := b.err != nil
	build()
	if b.err != nil && !failedBefore {
		b.err = fmt.Errorf("%s: %w", layer, b.err)
	}
}
