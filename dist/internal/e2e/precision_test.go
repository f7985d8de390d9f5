//go:build unix

package e2e

import (
	"testing"

	"github.com/trainer/trainer/internal/support/testprocess"
)

func TestAJobInBF16SurvivesTheDeathOfEveryKindOfNode(t *testing.T) {
	testprocess.Heavy(t)
	killEveryKindOfNode(t, "--precision bf16")
}

func TestAnUnknownPrecisionIsAMistakeInTheFlags(t *testing.T) {
	t.Parallel()
	start(t, small(), "--precision fp16").fails(2, `unknown --precision "fp16"`)
}
