package session

import (
	"context"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/dist/session/internal/pb"
	"github.com/trainer/trainer/dist/session/internal/wire"
)

// Starting values go a few at a time, because all pass through the master, which
// may have less memory than the variables of the whole cluster take.
const (
	batchValues    = 1 << 20
	batchVariables = 256
)

// Initialize gives each of the graph's variables its starting value, unless the
// variable has a value already. So every client may call it.
func (s *Session) Initialize(ctx context.Context) error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	for rest := s.graph.Variables(); len(rest) > 0; {
		count, values := 1, size(rest[0])
		for ; count < min(len(rest), batchVariables) && values+size(rest[count]) <= batchValues; count++ {
			values += size(rest[count])
		}
		if err := s.initialize(ctx, rest[:count]); err != nil {
			return err
		}
		rest = rest[count:]
	}
	return nil
}

func (s *Session) initialize(ctx context.Context, variables []*gorgonia.Node) error {
	r := &request{Graph: new(wire.Graph)}
	for _, n := range variables {
		feed, assign := s.graph.message(pb.Kind_KIND_FEED, n), s.graph.message(pb.Kind_KIND_INITIALIZE, n)
		feed.Device, assign.Inputs, assign.Wanted = "", []uint32{uint32(len(r.Nodes))}, true
		for _, message := range []*pb.Node{feed, assign} {
			if _, err := r.Add(message); err != nil {
				return err
			}
		}
	}
	p, err := s.prepare(ctx, r)
	if err != nil {
		return err
	}
	defer p.Close()
	var values []wire.Value
	for _, n := range variables {
		values = append(values, wire.Value{Floats: s.graph.roles[n].(variable).start(s.options.Seed)})
	}
	_, err = p.Run(ctx, 0, values)
	return err
}
