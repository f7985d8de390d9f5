package engine

import (
	"fmt"

	"github.com/trainer/trainer/internal/plan"
)

// A Precision is the format to which training rounds the operands of its matrix products and
// convolutions. Sums, weights, files and all other arithmetic stay float32, and so does scoring.
type Precision string

const (
	// Float32 rounds nothing. It is the same as the empty string.
	Float32 Precision = "float32"
	// BF16 is bfloat16. It is faster on a GPU with tensor cores, and on a CPU that has instructions for it.
	BF16 Precision = "bf16"
	// TF32 has three more bits than BF16. It is faster only on a GPU with tensor cores.
	TF32 Precision = "tf32"
)

// forPlan returns the compiler's name for the precision.
func (p Precision) forPlan() (plan.Precision, error) {
	switch p {
	case "", Float32:
		return plan.Float32, nil
	case BF16:
		return plan.BF16, nil
	case TF32:
		return plan.TF32, nil
	}
	return 0, fmt.Errorf("unknown precision %.80q: use float32, bf16 or tf32", p)
}
