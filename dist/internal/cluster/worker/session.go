package worker

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/dist/internal/cluster/transport"
)

// The pause between attempts to reach a shard doubles from firstRetry to lastRetry. That
// brings a node back well within the second that a shard allows for it.
const (
	firstRetry = 10 * time.Millisecond
	lastRetry  = 200 * time.Millisecond
	// A name that does not resolve is asked for less often, as each attempt is several
	// queries, and all nodes of a cluster share their name server.
	lastLookupRetry = 4 * time.Second
	// redialPause follows a session, so that a peer that accepts sessions and drops them
	// is not flooded.
	redialPause = 5 * firstRetry
)

// A session is one stream to a shard. It has a goroutine of its own, which dials until
// the stream opens and then reads from it.
type session struct {
	shard        int
	outbox       *transport.Outbox
	bytesArrived atomic.Bool // Bytes have come since the last tick.
	cancel       context.CancelFunc
	ended        chan struct{} // It is closed when the goroutine has returned.
}

// An event is news from a session's goroutine.
type event struct {
	session *session
	kind    eventKind
	message protocol.Message // It is set for received.
	began   time.Time        // That is when its frame came, ahead of its vectors.
	err     error            // It is set for dialFailed and broken.
}

type eventKind int

const (
	dialFailed eventKind = iota
	opened
	received
	broken
)

// dial replaces the shard's session.
func (u *updater) dial(shard int) {
	var pause time.Duration
	if old := u.sessions[shard]; old != nil {
		old.cancel()
		pause = redialPause
	}
	if u.whyAbsent[shard] == silentSession {
		u.whyAbsent[shard] = ""
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &session{
		shard:  shard,
		outbox: transport.NewOutbox(),
		cancel: cancel,
		ended:  make(chan struct{}),
	}
	u.sessions[shard] = s
	go u.runSession(ctx, s, pause)
}

// runSession returns when ctx ends, or a stream has opened and ended.
func (u *updater) runSession(ctx context.Context, s *session, pause time.Duration) {
	defer close(s.ended)
	for {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		err := u.dialAndRead(ctx, s)
		if err == nil {
			return
		}
		u.post(ctx, event{session: s, kind: dialFailed, err: err})
		pause = nextPause(pause, err)
	}
}

func nextPause(pause time.Duration, dialErr error) time.Duration {
	longest := lastRetry
	if _, unresolved := errors.AsType[*net.DNSError](dialErr); unresolved {
		longest = lastLookupRetry
	}
	return min(max(2*pause, firstRetry), longest)
}

// dialAndRead returns an error only if it could not open the stream.
func (u *updater) dialAndRead(ctx context.Context, s *session) error {
	connectionCtx, disconnect := context.WithCancel(ctx)
	defer disconnect()

	// Until the shard has answered, bytes may be from any other kind of server.
	var answered atomic.Bool
	onBytes := func(sent, received int) {
		u.meter.sent.Add(int64(sent))
		u.meter.received.Add(int64(received))
		if received > 0 && answered.Load() {
			s.bytesArrived.Store(true)
		}
	}
	stream, err := transport.Dial(connectionCtx, u.config.Servers[s.shard], u.config.TLS, onBytes)
	if err != nil {
		return err
	}
	go s.outbox.Drain(connectionCtx, stream)
	u.post(ctx, event{session: s, kind: opened})

	var began time.Time
	admit := func(frame *pb.Frame) bool {
		began = time.Now()
		return u.node.Admit(s.shard, frame)
	}
	for {
		message, err := transport.Receive(stream, u.node.Pool(s.shard), admit)
		if err != nil {
			u.post(ctx, event{session: s, kind: broken, err: err})
			return nil
		}
		answered.Store(true)
		u.post(ctx, event{session: s, kind: received, message: message, began: began})
	}
}

// post hands an event to the training loop's goroutine, unless that no longer wants it.
func (u *updater) post(ctx context.Context, e event) {
	select {
	case u.events <- e:
	case <-ctx.Done():
		e.message.Free()
	case <-u.closing:
		e.message.Free()
	}
}
