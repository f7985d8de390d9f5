package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
)

func TestStatusSuggestsFlagsFromTheConnectedNodesThatGiveAShare(t *testing.T) {
	var s Status
	s.describeJob(&pb.Description{
		Status: &pb.Status{Generation: 1, Job: &pb.Job{Steps: 9, LocalSteps: 2, Compression: "int8"}},
		Members: []*pb.Member{
			{Connected: true, NetworkShare: 0.7},
			{Connected: true, NetworkShare: 0.8},
			{Connected: true},
			{NetworkShare: 0.1},
		},
	})
	require.Regexp(t, "network +75% of the workers' time\ntry +--local-steps 64 --compress int8\n", s.String())
}
