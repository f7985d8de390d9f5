package protocol

import (
	"errors"
	"fmt"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
)

// This file is how a shard decides whether a node may join.

// These bound what a node can make a shard keep.
const (
	maxText     = 4096
	maxSettings = 64
)

// An otherJobError says how a node's job differs from the running one.
type otherJobError struct{ error }

// handleHello takes the hello of a session's first frame, which is nil if there was none.
func (s *Shard) handleHello(p *peer, hello *pb.Hello) error {
	// A shard that was not told the number of shards takes it from its first node.
	if s.config.Count == 0 && s.generation == nil && !s.hasAcceptedPeer() {
		s.count = max(s.config.Index+1, int(hello.GetShards()))
	}
	if err := s.checkHello(hello); err != nil {
		return err
	}
	// Even a worker that is refused for its job need not be waited for at the end.
	s.noteWorkerSeen(hello.Worker)
	spec, err := specOfHello(hello)
	if err != nil {
		return err
	}
	if err := s.checkSameJob(spec, hello.Run); err != nil {
		return err
	}
	p.spec = spec
	p.share = spec.Share(s.config.Index, s.count)
	if hello.Role == pb.Role_ROLE_CHIEF {
		if err := s.acceptChief(p, hello); err != nil {
			return err
		}
	}

	p.hello = hello
	if s.generation == nil && hello.Progress {
		s.lostJob = &spec
		s.statusChanged = true
	}
	if p.showsInStatus() {
		s.statusChanged = true
	}
	p.nextFrame().Status = s.statusFor(spec)
	return nil
}

// checkHello checks everything but the job.
func (s *Shard) checkHello(hello *pb.Hello) error {
	if hello == nil {
		return errors.New("a session must start with a hello")
	}
	if hello.Version < Version || hello.Version > NewestVersion {
		return fmt.Errorf("this node speaks protocol version %d, but the ps speaks %d to %d",
			hello.Version, Version, NewestVersion)
	}
	if int(hello.Shard) != s.config.Index || int(hello.Shards) != s.count {
		return fmt.Errorf("the list of ps hosts differs: this node expects ps %d of %d there, but it is ps %d of %d",
			hello.Shard, hello.Shards, s.config.Index, s.count)
	}
	_, knownRole := pb.Role_name[int32(hello.Role)]
	if !knownRole || len(hello.Run) > maxText || len(hello.Job.GetSettings()) > maxSettings {
		return errors.New("the hello is malformed")
	}
	return nil
}

// specOfHello returns the hello's job, if that is a possible one.
func specOfHello(hello *pb.Hello) (training.Spec, error) {
	spec, err := decodeSpec(hello.Job)
	if err != nil {
		return spec, err
	}
	if err := spec.Check(); err != nil {
		return spec, err
	}
	if int(hello.Version) < spec.Version() {
		return spec, fmt.Errorf("the job needs protocol version %d, but the hello says %d",
			spec.Version(), hello.Version)
	}
	return spec, nil
}

// checkSameJob says why a node cannot join the job that the shard holds, if it holds one.
// run is empty if the node does not know its run.
func (s *Shard) checkSameJob(spec training.Spec, run string) error {
	g := s.generation
	if g == nil {
		return nil
	}
	if err := spec.Differs(g.store.Spec(), "the running job"); err != nil {
		return otherJobError{err}
	}
	if run != "" && run != g.run {
		return fmt.Errorf("it holds another run: %s, while this node or its checkpoint belongs to %s", g.run, run)
	}
	return nil
}

// acceptChief makes p the chief, in place of an older one.
func (s *Shard) acceptChief(p *peer, hello *pb.Hello) error {
	if s.state == shardReleased && !s.linger.awaitsChiefsBye {
		return errors.New("it has finished its job: start a new ps for a new job")
	}
	if s.generation == nil {
		if err := s.checkFits(p.spec); err != nil {
			return err
		}
	}
	if old := s.chief.peer; old != nil {
		replaced := errors.New("a newer chief has taken over")
		switch {
		case old.hello.Started > hello.Started:
			return replaced
		case old.hello.Started == hello.Started:
			// This is the same process, which has given up its old session.
			s.endSession(old, &pb.Frame{})
		default:
			s.refuse(old, replaced)
		}
	}
	s.chief = chiefRecord{peer: p, everSeen: true, activeAt: s.now}
	return nil
}
