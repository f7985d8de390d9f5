package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/trainer/trainer/dist/session/internal/pb"
	"github.com/trainer/trainer/dist/session/internal/task"
	"github.com/trainer/trainer/dist/session/internal/wire"
)

// runPart compiles this task's part of a graph, and runs it whenever its master says.
func (s *service) runPart(stream grpc.ServerStream, g *wire.Graph, reserve func(bytes int) error) (err error) {
	if err := s.answersTo(g.Task); err != nil {
		return err
	}
	l, err := s.newLinks(stream.Context(), g)
	if err != nil {
		return err
	}
	defer l.fail(nil)
	program, err := task.Compile(g, s.Devices, reserve)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, program.Close()) }()
	if _, taken := s.parts.LoadOrStore(g.Key, l); taken {
		return fmt.Errorf("task %s already has a part of this graph", s.name)
	}
	defer s.parts.Delete(g.Key)
	// By the first run, the master has seen every other part loaded.
	connect := sync.OnceFunc(func() {
		for _, o := range l.outboxes {
			go func() { l.fail(o.deliver(l.life, &pb.Link{Key: g.Key, From: s.name})) }()
		}
	})
	return wire.ServeRuns(l.life, stream, g, new(pb.Ready), func(ctx context.Context, noise uint64, feeds []wire.Value) ([]wire.Value, error) {
		connect()
		return program.Run(ctx, s.variables, l, noise, feeds)
	})
}

// links are a part's streams to and from the other parts. Each queue has room for
// a whole run, so that no task waits for another to read.
type links struct {
	life     context.Context
	fail     context.CancelCauseFunc
	outboxes map[string]*outbox
	inboxes  map[*wire.Node]chan wire.Value
	awaited  sync.Map // the []*wire.Node of each task that has yet to connect
}

type outbox struct {
	peer  wire.Peer
	queue chan wire.Value
}

func (s *service) newLinks(ctx context.Context, g *wire.Graph) (*links, error) {
	l := &links{outboxes: map[string]*outbox{}, inboxes: map[*wire.Node]chan wire.Value{}}
	sent, received := map[string]int{}, map[string][]*wire.Node{}
	for _, n := range g.Nodes {
		for _, to := range n.To {
			sent[to]++
		}
		if n.Kind == pb.Kind_KIND_RECEIVE {
			received[n.From] = append(received[n.From], n)
			l.inboxes[n] = make(chan wire.Value, 1)
		}
	}
	for to, count := range sent {
		i := slices.IndexFunc(s.peers, func(p wire.Peer) bool { return p.Task == to })
		if i < 0 {
			return nil, fmt.Errorf("task %s knows no task %s; give every server the same cluster", s.name, to)
		}
		l.outboxes[to] = &outbox{s.peers[i], make(chan wire.Value, count)}
	}
	for from, nodes := range received {
		l.awaited.Store(from, nodes)
	}
	l.life, l.fail = context.WithCancelCause(ctx)
	return l, nil
}

func (l *links) Send(ctx context.Context, n *wire.Node, v wire.Value) error {
	for _, to := range n.To {
		select {
		case l.outboxes[to].queue <- v:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (l *links) Receive(ctx context.Context, n *wire.Node) (wire.Value, error) {
	select {
	case v := <-l.inboxes[n]:
		return v, nil
	case <-ctx.Done():
		return wire.Value{}, context.Cause(ctx)
	}
}

// deliver sends what is queued until the stream fails.
func (o *outbox) deliver(ctx context.Context, link *pb.Link) error {
	client, err := o.peer.Connect(ctx)
	var stream pb.GraphServer_DeliverClient
	if err == nil {
		stream, err = client.Deliver(ctx)
	}
	if err != nil {
		return o.peer.Explain("task "+link.From+" cannot reach", err)
	}
	go func() {
		for err := stream.Send(&pb.Frame{Link: link}); err == nil; {
			select {
			case v := <-o.queue:
				err = v.Send(stream)
			case <-ctx.Done():
				return
			}
		}
	}()
	_, err = stream.Recv()
	return o.peer.Explain("task "+link.From+" lost", err)
}

// Deliver takes in what one other task sends to a part.
func (s *service) Deliver(stream pb.GraphServer_DeliverServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	from := first.GetLink().GetFrom()
	if found, ok := s.parts.Load(first.GetLink().GetKey()); ok {
		l := found.(*links)
		if nodes, ok := l.awaited.LoadAndDelete(from); ok {
			err := l.fill(stream, nodes.([]*wire.Node))
			linger(l.life)
			l.fail(fmt.Errorf("task %s lost task %s: %w", s.name, from, err))
		}
	}
	linger(stream.Context())
	return fmt.Errorf("task %s has no part that awaits task %s; give every server the same cluster", s.name, from)
}

func (l *links) fill(stream grpc.ServerStream, nodes []*wire.Node) error {
	for i := 0; ; i = (i + 1) % len(nodes) {
		v, err := wire.ReceiveValue(stream, nodes[i])
		if err != nil {
			return err
		}
		select {
		case l.inboxes[nodes[i]] <- v:
		case <-l.life.Done():
			return context.Cause(l.life)
		}
	}
}

// linger holds back the report of a broken link. Most often the part at one end
// has failed, and the master is about to hear why and end the rest.
func linger(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
	}
}
