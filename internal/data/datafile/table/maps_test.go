package table

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/formats/schema"
)

func TestOneCallersRowDoesNotChangeAnothers(t *testing.T) {
	like := &schema.Schema{DecimalMark: ".", Table: schema.Table{
		{Name: "area", Kind: schema.Number},
		{Name: "day", Kind: schema.Date, Order: "day-first"},
		{Name: "share", Kind: schema.Number, Unit: "%"},
	}}
	seconds := func(month time.Month, day int) float64 {
		return float64(time.Date(2023, month, day, 0, 0, 0, 0, time.UTC).Unix())
	}
	e, err := FromMaps([]map[string]string{
		{"area": "2,5", "day": "11/25/2023", "share": "50%"},
		{"area": "2.500", "day": "02/11/2023", "share": "0.5"},
		{"area": "2,500", "day": "2023-01-01", "share": "1"},
	}, like)
	require.NoError(t, err)
	require.Equal(t, []float64{2.5, seconds(11, 25), 0.5, 2.5, seconds(11, 2), 0.5, 2500, seconds(1, 1), 1}, e.Floats)

	like.DecimalMark = ","
	for message, row := range map[string]map[string]string{
		"may be a fraction": {"area": "2.500", "day": "", "share": ""},
		"no % sign":         {"area": "", "day": "", "share": "50"},
		"is in $":           {"area": "", "day": "", "share": "$50"},
	} {
		_, err := FromMaps([]map[string]string{row}, like)
		require.ErrorContains(t, err, message)
	}
}
