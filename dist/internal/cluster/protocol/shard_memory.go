package protocol

import (
	"fmt"
	"sort"

	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
)

// maxShardsAdvised bounds the search for a number of shards that would be enough.
const maxShardsAdvised = 1 << 16

// checkFits refuses a job whose share could outgrow the shard's memory, and says how many
// such shards it needs.
func (s *Shard) checkFits(spec training.Spec) error {
	tooBig := s.config.Fits(bytesNeeded(spec, s.config.Index, s.count))
	if tooBig == nil {
		return nil
	}
	// The first shard's share of a table is the largest.
	isEnough := func(more int) bool { return s.config.Fits(bytesNeeded(spec, 0, s.count+1+more)) == nil }
	more := sort.Search(maxShardsAdvised, isEnough)
	if more == maxShardsAdvised {
		return tooBig
	}
	return fmt.Errorf("%w; with this much memory on each, the job needs %d ps, not %d", tooBig, s.count+1+more, s.count)
}

// bytesNeeded counts a shard's state, a copy of that for a checkpoint, one gradient, and the
// frozen values. With compression it also keeps a sum and its last changes. The state includes
// every row of the tables, since each may come to be made, and to change during a checkpoint.
func bytesNeeded(spec training.Spec, shard, shards int) int {
	vectors := 2*stateVectors(spec) + 1
	if spec.Compression != "" {
		vectors += 2
	}
	values := vectors*spec.Share(shard, shards).Len + frozenShareLen(spec, shard, shards)
	return 4*values + 2*spec.TableBytes(sparse.Share{Shard: shard, Shards: shards})
}

// checkRoomToGrow looks ahead, given the bytes that the tables now take. Their whole share fitted
// when the job began, but other processes, such as other shards, may have taken that memory since.
func (s *Shard) checkRoomToGrow(spec training.Spec, used int) error {
	const lookAhead = 256 << 20
	isDue := used >= s.roomCheckedUpTo
	if isDue || s.roomCheckedUpTo > used+lookAhead/2 {
		s.roomCheckedUpTo = used + lookAhead/2
	}
	if !isDue {
		return nil
	}
	stillToCome := max(0, 2*spec.TableBytes(s.tableShare())-used)
	if err := s.config.Fits(min(lookAhead, stillToCome)); err != nil {
		return fmt.Errorf("ps %d has no room for more rows, so give the job more machines: %w", s.config.Index, err)
	}
	return nil
}
