package cell

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFastPathsAgreeWithTheFullReading(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var decimals, codes int
	for i := range 40_000 {
		alphabet := []string{"0123456789012345678901234567890123456789..-", "0123456789aeefnx_"}[i%2]
		text := make([]byte, random.IntN(18))
		for j := range text {
			text[j] = alphabet[random.IntN(len(alphabet))]
		}
		cell := string(text)
		want, isNumber := parseWithMark(cell, '.')
		if got, ok := parseShortDecimal(cell); ok {
			decimals++
			require.True(t, isNumber, cell)
			require.Equal(t, math.Float64bits(want), math.Float64bits(got), cell)
		}
		if isCode(cell) {
			codes++
			require.False(t, isNumber || IsMissing(cell) || Fold(cell) != cell, cell)
		}
	}
	require.Greater(t, min(decimals, codes), 5000)
}
