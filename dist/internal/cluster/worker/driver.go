package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/dist/internal/cluster/transport"
	"github.com/trainer/trainer/internal/training"
)

// This file feeds the node its events, and performs its actions.

// runUntil runs the node until done returns true, or the node exits. The end of ctx
// only interrupts the node, which then exits in its own time.
func (u *updater) runUntil(ctx context.Context, done func() bool) error {
	for {
		if !u.interrupted && ctx.Err() != nil {
			u.interrupted = true
			u.node.Interrupt()
		}
		u.performActions()
		u.meter.noteCollecting(u.node.IsFetchingFinalTables())
		if u.exit != nil {
			return u.explain(ctx, u.exit.Err)
		}
		if done() {
			return nil
		}
		u.awaitEvent(ctx)
	}
}

func (u *updater) awaitEvent(ctx context.Context) {
	var interrupt <-chan struct{}
	if !u.interrupted {
		interrupt = ctx.Done()
	}
	select {
	case e := <-u.events:
		u.deliver(e)
	case err := <-u.saveResult:
		if err != nil {
			u.node.Leave(err)
		}
		u.node.Saved()
	case <-u.ticker.C:
		u.tick()
	case <-interrupt:
	}
}

func (u *updater) tick() {
	for _, s := range u.sessions {
		if s.bytesArrived.Swap(false) {
			u.node.Heard(s.shard)
		}
	}
	now := time.Now()
	u.node.Tick(now.Sub(u.tickedAt))
	u.tickedAt = now
}

// silentSession is why a shard that has answered is missed, if its session has not broken.
const silentSession = "connected, but silent: it is frozen, or the link is congested or cut"

func (u *updater) deliver(e event) {
	shard := e.session.shard
	if e.session != u.sessions[shard] {
		e.message.Free() // The node has given that session up.
		return
	}
	switch e.kind {
	case dialFailed:
		u.noteFailedDial(shard, e.err)
	case opened:
		u.node.Opened(shard)
	case received:
		u.whyAbsent[shard] = silentSession
		if e.message.Weights != nil {
			u.meter.noteWeights(e.began)
		}
		u.node.Receive(shard, e.message)
	case broken:
		u.whyAbsent[shard] = transport.Cause(e.err)
		u.node.Broken(shard)
	}
}

func (u *updater) noteFailedDial(shard int, err error) {
	cause := err.Error()
	if errors.Is(err, transport.ErrUntrusted) {
		u.node.Rejected(shard, cause)
		return
	}
	if errors.Is(err, transport.ErrNoGreeting) && u.config.TLS == nil {
		cause += "; it may need --tls-cert"
	}
	u.whyAbsent[shard] = cause
}

// performActions does all that the node asks for, including what follows from that.
func (u *updater) performActions() {
	for {
		actions := u.node.Actions()
		if len(actions) == 0 {
			return
		}
		for _, action := range actions {
			u.perform(action)
		}
	}
}

func (u *updater) perform(action protocol.Action) {
	log := u.task.Log
	switch a := action.(type) {
	case protocol.Dial:
		u.dial(a.Shard)
	case protocol.Send:
		if a.Push != nil {
			a.Push.NetworkShare = u.meter.share()
		}
		u.sessions[a.Shard].outbox.Put(a.Message)
	case protocol.Start:
		u.start(a)
	case protocol.Save:
		go func() { u.saveResult <- u.save(a.State) }()
	case protocol.Missed:
		log.Warn("missed a checkpoint, as ps 0 stopped waiting for this node; trying again", "step", a.Step)
	case protocol.Unsaved:
		log.Warn("stopping without a new checkpoint, as the parameter servers did not send their state")
	case protocol.Score:
		u.score = &a
	case protocol.Waiting:
		log.Info("waiting for " + u.describeAbsent(a.Shard))
	case protocol.Joined:
		u.joined = &a
	case protocol.Compute:
		u.compute = &a
	case protocol.Pulled:
		u.pulled = &a
	case protocol.Applied:
		u.applied = &a
	case protocol.Finished:
		u.final = a.State
	case protocol.Exit:
		u.exit = &a
	}
}

// start gets the chief a state to give the shards. The random choices are made here, so
// that the state machine has none.
func (u *updater) start(request protocol.Start) {
	run := cmp.Or(request.Run, rand.Text())
	state, err := u.task.Start(request.Spec, run, request.Lost)
	if err != nil {
		u.node.Leave(err)
		return
	}
	generation := mathrand.Uint64() | 1 // It must not be zero.
	u.node.Started(state, generation)
}

// describeAbsent names a shard or protocol.TheChief, with what is known of its absence.
func (u *updater) describeAbsent(shard int) string {
	if shard == protocol.TheChief {
		return u.config.Chief
	}
	why := cmp.Or(u.whyAbsent[shard], "no answer")
	return fmt.Sprintf("ps %d at %s (%s)", shard, u.config.Servers[shard], why)
}

// explain gives the node's errors the names and causes that only the driver knows.
func (u *updater) explain(ctx context.Context, err error) error {
	if absent, ok := errors.AsType[protocol.AbsentError](err); ok {
		return fmt.Errorf("gave up after %v on %s", u.config.Node.Timeout, u.describeAbsent(absent.Shard))
	}
	if refused, ok := errors.AsType[protocol.RefusedError](err); ok {
		return u.explainRefusal(refused)
	}
	if errors.Is(err, protocol.ErrInterrupted) {
		return context.Cause(ctx)
	}
	return err
}

// explainRefusal passes on the chief's description of the data, if the node could try
// again with that.
func (u *updater) explainRefusal(refused protocol.RefusedError) error {
	err := fmt.Errorf("cannot join ps %d at %s: %s", refused.Shard, u.config.Servers[refused.Shard], refused.Reason)
	description := refused.DataDescription
	if description != "" && description != u.task.DataDescription && u.joined == nil {
		return training.OtherDataError{Refusal: err, Description: description}
	}
	return err
}
