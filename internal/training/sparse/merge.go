package sparse

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// Add sets sum to the rows of a and of b, which have that many values each. A row that both
// have is the sum of the two. sum must not share memory with either.
func Add(sum *Rows, a, b Rows, length int) {
	add := simd.Best.Map(plan.Add)
	sum.Resize(len(a.IDs)+len(b.IDs), length)
	count := 0
	for i, j := 0, 0; i < len(a.IDs) || j < len(b.IDs); count++ {
		row := sum.Row(count, length)
		switch {
		case j == len(b.IDs) || i < len(a.IDs) && a.IDs[i] < b.IDs[j]:
			sum.IDs[count] = a.IDs[i]
			copy(row, a.Row(i, length))
			i++
		case i == len(a.IDs) || b.IDs[j] < a.IDs[i]:
			sum.IDs[count] = b.IDs[j]
			copy(row, b.Row(j, length))
			j++
		default:
			sum.IDs[count] = a.IDs[i]
			add(row, a.Row(i, length), b.Row(j, length))
			i++
			j++
		}
	}
	sum.IDs = sum.IDs[:count]
	sum.Values = sum.Values[:count*length]
}

// Overwrite gives the rows that source also has the values that they have there.
func (r Rows) Overwrite(source Rows, length int) {
	j := 0
	for i, id := range r.IDs {
		for j < len(source.IDs) && source.IDs[j] < id {
			j++
		}
		if j < len(source.IDs) && source.IDs[j] == id {
			copy(r.Row(i, length), source.Row(j, length))
		}
	}
}

// Join sets whole to the rows of all the parts, which have no id in common.
func Join(whole *Rows, parts []Rows, length int) {
	count := 0
	for _, part := range parts {
		count += len(part.IDs)
	}
	whole.Resize(count, length)
	taken := make([]int, len(parts))
	for i := range count {
		least := -1
		for p, part := range parts {
			if taken[p] < len(part.IDs) && (least < 0 || part.IDs[taken[p]] < whole.IDs[i]) {
				least = p
				whole.IDs[i] = part.IDs[taken[p]]
			}
		}
		copy(whole.Row(i, length), parts[least].Row(taken[least], length))
		taken[least]++
	}
}
