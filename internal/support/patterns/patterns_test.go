package patterns_test

import (
	"fmt"

	"github.com/trainer/trainer/internal/support/patterns"
)

func ExampleMatcher() {
	chosen := patterns.Matcher("layers.*", "!layers.1.*", "*.bias")
	fmt.Println(chosen("layers.0.weight"), chosen("layers.1.weight"), chosen("layers.1.bias"), chosen("layers_0"))
	// Output: true false true false
}

func ExampleUnused() {
	fmt.Println(patterns.Unused([]string{"*", "!head.*"}, []string{"layers.0.weight"}))
	// Output: !head.* true
}
