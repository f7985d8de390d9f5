package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/compress"
	"github.com/trainer/trainer/internal/training/store"
)

// A session is a node's side of its stream to one shard.
type session struct {
	open    bool
	status  *pb.Status // The shard's latest. It is nil until the shard answers the hello.
	heardAt time.Duration

	// exitAllowed says that the shard is stopping, and that the chief has let it go.
	exitAllowed bool
	// toldUnder is the shard's status when a leaving node last sent it Fail or Release.
	toldUnder *pb.Status
	// closedForGood says that the shard has refused this node, or has ended its job and
	// gone. A leaving node has nothing to tell it.
	closedForGood bool
}

// A RefusedError is a shard's reason for ending the session.
type RefusedError struct {
	Shard  int
	Reason string
	// DataDescription is the running job's, if this node's job is another.
	DataDescription string
}

func (e RefusedError) Error() string {
	return fmt.Sprintf("ps %d refused this node: %s", e.Shard, e.Reason)
}

func (n *Node) dial(shard int) {
	old := n.sessions[shard]
	n.sessions[shard] = session{heardAt: old.heardAt, closedForGood: old.closedForGood}
	n.emit(Dial{Shard: shard})
}

// Opened says that a session with the shard has begun.
func (n *Node) Opened(shard int) {
	n.sessions[shard].open = true
	hello := &pb.Hello{
		Version:  uint32(n.job.spec.Version()),
		Shard:    int32(shard),
		Shards:   int32(n.config.Shards),
		Role:     pb.Role(n.config.Role),
		Worker:   int32(n.config.Worker),
		Job:      encodeSpec(n.job.spec),
		Run:      n.job.run,
		Progress: n.job.hasProgress,
		Started:  n.config.Started,
	}
	n.send(shard, &pb.Frame{Hello: hello})
}

// Broken says that the shard's session has ended.
func (n *Node) Broken(shard int) {
	if n.state.active() {
		n.becomeJoining()
		return
	}
	// The node is on its way out, so it dials again only a shard that it may have to tell.
	session := &n.sessions[shard]
	if session.status.GetPhase() != pb.Phase_PHASE_OPEN {
		session.closedForGood = true
	}
	session.open = false
	session.status = nil
	if !session.closedForGood && n.state != nodeExited {
		n.dial(shard)
	}
}

// Rejected says that the shard can never be reached, as when one side does not accept
// the other's certificate.
func (n *Node) Rejected(shard int, reason string) {
	n.Heard(shard)
	n.handleRefusal(RefusedError{Shard: shard, Reason: reason})
}

// send gives the frame the node's generation, unless it has one.
func (n *Node) send(shard int, frame *pb.Frame, payload ...*store.Vector) {
	if frame.Generation == 0 {
		frame.Generation = n.generation
	}
	n.emit(Send{Shard: shard, Message: Message{Frame: frame, Payload: payload}})
}

// Pool returns where to get the vectors of a shard. Any goroutine may call it.
func (n *Node) Pool(shard int) *store.Pool { return &n.pools[shard] }

// Admit reports whether the vectors that a shard's frame announces are as many and
// as long as they should be. Any goroutine may call it.
func (n *Node) Admit(shard int, frame *pb.Frame) bool {
	spec := &n.config.Spec
	share := n.shares[shard]
	announces := func(vectors, length int) bool {
		return int(frame.Vectors) == vectors && frame.VectorLength == int64(length)
	}
	// A frame may have only one part that brings vectors.
	switch {
	case frame.Rows != nil:
		vectors, length := rowPayload(spec, frame.Rows)
		return announces(vectors, length)
	case frame.Frozen:
		return frame.Weights == nil && frame.Snapshot == nil && announces(1, frozenShareLen(*spec, shard, n.config.Shards))
	case frame.Weights != nil && frame.Changes:
		changes := int(frame.Vectors)
		isPossible := changes >= 1 && changes <= compress.MaxChanges(spec.Compression)
		return frame.Snapshot == nil && isPossible && announces(changes, share.Codec.Words())
	case frame.Weights != nil:
		return frame.Snapshot == nil && announces(1, share.Len)
	case frame.Snapshot != nil:
		return announces(stateVectors(*spec), share.Len)
	}
	return frame.Vectors == 0
}

// Heard says that bytes are arriving from the shard.
func (n *Node) Heard(shard int) { n.sessions[shard].heardAt = n.now }

// Receive handles a message that was admitted.
func (n *Node) Receive(shard int, m Message) {
	defer m.Free()
	n.Heard(shard)
	if m.Refusal != "" {
		n.handleRefusal(n.refusalIn(shard, m.Frame))
		return
	}
	if m.Rows != nil {
		if err := n.receiveRows(shard, m); err != nil {
			n.becomeLeaving(err, "")
		}
		return
	}
	if m.Status != nil {
		n.handleStatus(shard, m.Status)
	}
	// The status may have changed the state, and the rest of the message is then dropped.
	switch n.state {
	case nodeFetchingFrozen:
		n.receiveFrozen(shard, m)
	case nodeTraining:
		n.receiveWork(shard, m)
		n.receiveSnapshot(shard, m)
	}
}

// refusalIn reads a shard's refusal. A shard that is too old for the job can only say
// that the versions differ, so the node adds what needs the newer one.
func (n *Node) refusalIn(shard int, frame *pb.Frame) RefusedError {
	refusal := RefusedError{Shard: shard, Reason: frame.Refusal, DataDescription: frame.DataDescription}
	if n.job.spec.Version() > max(Version, int(frame.NewestVersion)) {
		refusal.Reason += "; a job with " + newerFeature(n.job.spec) + " needs a newer ps"
	}
	return refusal
}

// newerFeature names what keeps a job from version 1 of the protocol.
func newerFeature(spec training.Spec) string {
	switch {
	case len(spec.Tables) > 0:
		return "a table"
	case spec.LocalSteps > 0:
		return "local steps"
	case spec.Compression != "":
		return "compression"
	}
	return "frozen variables, running averages or optimizer groups"
}

// handleRefusal makes the node leave with an error, unless it has the job's final state
// and so no longer needs the shard.
func (n *Node) handleRefusal(refusal RefusedError) {
	session := &n.sessions[refusal.Shard]
	session.open = false
	session.status = nil
	session.closedForGood = true
	if n.state != nodeFinished && !n.resumesFinishedRun() {
		n.becomeLeaving(refusal, "")
	}
}

func (n *Node) handleStatus(shard int, status *pb.Status) {
	session := &n.sessions[shard]
	if status.Stopping && !session.status.GetStopping() {
		n.Checkpoint()
	}
	session.status = status
	switch {
	case status.Phase == pb.Phase_PHASE_FAILED:
		n.becomeLeaving(fmt.Errorf("the job failed: %s", status.Reason), status.Reason)
	case n.state.inGeneration() && status.Generation != n.generation:
		n.becomeJoining()
	}
}

// firstStatus returns the status of ps 0, or nil if it has not answered.
func (n *Node) firstStatus() *pb.Status { return n.sessions[0].status }

// releasedStatus returns the status of a shard that has been released, or nil if none has.
func (n *Node) releasedStatus() *pb.Status {
	for _, session := range n.sessions {
		if session.status.GetPhase() == pb.Phase_PHASE_RELEASED {
			return session.status
		}
	}
	return nil
}

func (n *Node) allShardsAnswered() bool {
	return !slices.ContainsFunc(n.sessions, func(s session) bool { return s.status == nil })
}

// allShardsHold takes a generation that is not 0.
func (n *Node) allShardsHold(generation uint64) bool {
	return !slices.ContainsFunc(n.sessions, func(s session) bool { return s.status.GetGeneration() != generation })
}
