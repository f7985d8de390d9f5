package protocol

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/store"
)

// tableSpec is a job with two optimizer groups, a running average and two frozen values.
func tableSpec() training.Spec {
	spec := newBench(false).spec
	spec.Frozen = 2
	spec.Segments = []training.Segment{
		{Role: graph.Trained, Len: 1, Rate: 1},
		{Role: graph.Trained, Len: 1, Rate: 0.5, WeightDecay: 1},
		{Role: graph.State, Len: 1, Rate: 0.25},
	}
	return spec
}

// newEmptyBench returns a shard with no weights, which has accepted a chief and a worker.
func newEmptyBench(spec training.Spec) *bench {
	b := &bench{NewShard(ShardConfig{Count: 1, Pool: new(store.Pool), Fits: func(int) error { return nil }}), spec}
	for _, c := range []Conn{chief, worker, stranger} {
		b.Open(c)
	}
	b.say(chief, b.hello(pb.Role_ROLE_CHIEF))
	b.say(worker, b.hello(pb.Role_ROLE_WORKER))
	return b
}

func (b *bench) init() *pb.Frame {
	return b.say(chief, &pb.Frame{Init: &pb.Init{Run: "run", Job: encodeSpec(b.spec)}}, 1, 2, 3)
}

// ask returns the one message with which the shard answers the worker.
func (b *bench) ask(t *testing.T, m Message) Message {
	m.Generation = generation
	b.Receive(worker, m)
	out := b.Outputs()
	require.Len(t, out, 1)
	return out[0].Message
}

func TestAShardUpdatesBySegmentAndSendsFrozenValuesOnlyWhenAsked(t *testing.T) {
	b := newEmptyBench(tableSpec())
	b.say(chief, &pb.Frame{Frozen: true}, 8, 9)
	require.Empty(t, b.init().Refusal)
	b.say(worker, &pb.Frame{Ready: true})
	b.say(chief, &pb.Frame{Cut: &pb.At{Step: never}, Barrier: &pb.At{Step: never}})

	stepped := b.ask(t, Message{push(0), []*store.Vector{b.config.Pool.Copy([]float32{1, 1, 7})}})
	require.False(t, stepped.Frozen)
	require.Len(t, stepped.Payload, 1)
	require.Equal(t, []float32{0, 2 - 0.5*(1+2), 0.75*3 + 0.25*7}, stepped.Payload[0].Values)

	fetched := b.ask(t, Message{Frame: &pb.Frame{FetchFrozen: true}})
	require.True(t, fetched.Frozen)
	require.Equal(t, []float32{8, 9}, fetched.Payload[0].Values)
}

func TestBadFrozenValuesAreRefused(t *testing.T) {
	frozen := func() *pb.Frame { return &pb.Frame{Frozen: true} }
	require.Contains(t, newEmptyBench(tableSpec()).say(chief, frozen(), 8).Refusal, "unexpected payload")
	require.Contains(t, newEmptyBench(tableSpec()).say(chief, frozen()).Refusal, "unexpected payload")
	require.Contains(t, newEmptyBench(tableSpec()).say(worker, frozen(), 8, 9).Refusal, "unexpected payload")
	require.Contains(t, newEmptyBench(tableSpec()).say(worker, frozen()).Refusal, "only the chief")
	require.Contains(t, newEmptyBench(tableSpec()).init().Refusal, "must come before")
	require.Contains(t, newBench(false).say(worker, &pb.Frame{FetchFrozen: true}).Refusal, "no frozen values")

	for _, bad := range []float64{math.NaN(), math.Inf(-1)} {
		b := newEmptyBench(tableSpec())
		b.say(chief, frozen(), 8, float32(bad))
		require.Contains(t, b.init().Refusal, "the frozen values are not finite")
		weights, _ := b.Holds()
		require.Zero(t, weights)
	}
}

func TestTheMemoryCheckCountsFrozenValues(t *testing.T) {
	b := newEmptyBench(tableSpec())
	var asked []int
	b.config.Fits = func(bytes int) error {
		asked = append(asked, bytes)
		return errors.New("too big")
	}
	require.Equal(t, "too big", b.say(stranger, b.hello(pb.Role_ROLE_CHIEF)).Refusal)
	require.Equal(t, 4*(3*3+2), asked[0])
}

func TestAnImpossibleTableOfVariablesIsRefused(t *testing.T) {
	field99 := protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1)
	for refusal, spoil := range map[string]func(*pb.Hello){
		"frozen values, not -1":              func(h *pb.Hello) { h.Job.Frozen = -1 },
		"cannot hold -1 values":              func(h *pb.Hello) { h.Job.Segments[0].Length = -1 },
		"hold 4 values, but the model has 3": func(h *pb.Hello) { h.Job.Segments[0].Length = 2 },
		`the role "table"`:                   func(h *pb.Hello) { h.Job.Segments[0].Role = "table" },
		"a running average needs a rate":     func(h *pb.Hello) { h.Job.Segments[2].Rate = math.NaN() },
		"field 99 of trainer.v1.Job.Segment": func(h *pb.Hello) { h.Job.Segments[1].ProtoReflect().SetUnknown(field99) },
		"needs protocol version 2":           func(h *pb.Hello) { h.Version = 1 },
		"speaks protocol version 3":          func(h *pb.Hello) { h.Version = 3 },
	} {
		b := newEmptyBench(tableSpec())
		hello := b.hello(pb.Role_ROLE_WORKER)
		spoil(hello.Hello)
		require.Contains(t, b.say(stranger, hello).Refusal, refusal)
	}
}

func TestOnlyAJobThatNeedsVersionTwoSaysSo(t *testing.T) {
	for version, spec := range map[uint32]training.Spec{1: newBench(false).spec, 2: tableSpec()} {
		n := NewNode(NodeConfig{Shards: 1, Spec: spec})
		n.Opened(0)
		require.Equal(t, version, only[Send](n.Actions())[0].Hello.Version)
		require.EqualValues(t, 1, newEmptyBench(spec).Describe().Version, "an older doctor demands this")
	}
}

func TestANodeSaysWhatAnOldShardLacks(t *testing.T) {
	refuse := func(spec training.Spec, newest uint32) string {
		n := NewNode(NodeConfig{Shards: 1, Spec: spec})
		n.Opened(0)
		return only[Exit](hear(n, &pb.Frame{Refusal: "no", NewestVersion: newest}))[0].Err.Error()
	}
	require.Contains(t, refuse(tableSpec(), 0), "needs a newer ps")
	compressed := newBench(false).spec
	compressed.Compression = optim.Int8
	require.Contains(t, refuse(compressed, 0), "a job with compression needs a newer ps")
	require.NotContains(t, refuse(tableSpec(), NewestVersion), "newer ps")
	require.NotContains(t, refuse(newBench(false).spec, 0), "newer ps")
}
