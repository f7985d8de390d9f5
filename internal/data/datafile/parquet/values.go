package parquet

import (
	"encoding/binary"
	"encoding/hex"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"
)

// formatFor returns the function that writes a column's values as text.
func formatFor(t parquet.Type) func(parquet.Value) string {
	logical := t.LogicalType()
	if logical == nil {
		return formatPlain
	}
	switch detail := logical.Value.(type) {
	case *format.DateType:
		return func(v parquet.Value) string {
			return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int32())).Format(time.DateOnly)
		}
	case *format.TimestampType:
		return func(v parquet.Value) string { return timeOf(v.Int64(), detail.Unit).Format(time.DateTime) }
	case *format.TimeType:
		return func(v parquet.Value) string { return timeOf(v.Int64(), detail.Unit).Format(time.TimeOnly) }
	case *format.DecimalType:
		return func(v parquet.Value) string { return formatDecimal(v, int(detail.Scale)) }
	case *format.Float16Type:
		return formatHalf
	case *format.IntType:
		if !detail.IsSigned {
			return formatUnsigned
		}
	}
	return formatPlain
}

func formatPlain(v parquet.Value) string {
	switch v.Kind() {
	case parquet.Boolean:
		// As labels they become the names of classes, so they are spelled as pandas would.
		return map[bool]string{true: "True", false: "False"}[v.Boolean()]
	case parquet.Int32, parquet.Int64:
		return strconv.FormatInt(integerOf(v), 10)
	case parquet.Float:
		return formatFloat(float64(v.Float()), 32)
	case parquet.Double:
		return formatFloat(v.Double(), 64)
	case parquet.Int96:
		return formatSparkTime(v)
	}
	if bytes := v.ByteArray(); !utf8.Valid(bytes) {
		return hex.EncodeToString(bytes)
	}
	return string(v.ByteArray())
}

// integerOf keeps the sign of a 32-bit value, which its Int64 method would lose.
func integerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// formatFloat writes the fewest digits that give the same number, as pandas does in CSV.
func formatFloat(x float64, bits int) string { return strconv.FormatFloat(x, 'g', -1, bits) }

func formatHalf(v parquet.Value) string {
	half := float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray()))
	return formatFloat(float64(half.Float32()), 32)
}

func formatUnsigned(v parquet.Value) string {
	if v.Kind() == parquet.Int32 {
		return strconv.FormatUint(uint64(v.Uint32()), 10)
	}
	return strconv.FormatUint(v.Uint64(), 10)
}

func timeOf(count int64, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(count).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(count).UTC()
	}
	return time.Unix(0, count).UTC()
}

// formatSparkTime reads the timestamps that Spark writes by default: the nanoseconds
// since midnight, and then the Julian day.
func formatSparkTime(v parquet.Value) string {
	const julianDayOf1970 = 2_440_588
	words := v.Int96()
	nanoseconds := int64(words[1])<<32 | int64(words[0])
	days := int(words[2]) - julianDayOf1970
	return time.Unix(0, nanoseconds).UTC().AddDate(0, 0, days).Format(time.DateTime)
}

// formatDecimal reads an integer that has scale digits after the point.
func formatDecimal(v parquet.Value, scale int) string {
	digits := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		digits.SetInt64(integerOf(v))
	} else {
		// The bytes are in two's complement, with the most significant first.
		bytes := v.ByteArray()
		digits.SetBytes(bytes)
		if len(bytes) > 0 && bytes[0] >= 0x80 {
			digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
		}
	}
	return digits.String() + "e" + strconv.Itoa(-scale)
}
