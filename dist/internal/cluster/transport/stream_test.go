package transport

import (
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training/store"
)

// A tape is a stream that holds encoded messages.
type tape [][]byte

func (t *tape) SendMsg(v any) error {
	data, err := chunkCodec.Marshal(v)
	*t = append(*t, data.Materialize())
	data.Free()
	return err
}

func (t *tape) RecvMsg(v any) error {
	if len(*t) == 0 {
		return io.EOF
	}
	next := (*t)[0]
	*t = (*t)[1:]
	return chunkCodec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(next)}, v)
}

func receive(t *tape) (protocol.Message, error) {
	return Receive(t, new(store.Pool), func(f *pb.Frame) bool { return f.Vectors < 3 && uint64(f.VectorLength) < 1<<20 })
}

func TestChunksAreOrdinaryProtobufAndVectorsComeBack(t *testing.T) {
	for _, n := range []int{0, 1, 256, 257, chunkBytes / 4, chunkBytes/2 + 1} {
		var pool store.Pool
		v := pool.Get(n)
		for i := range v.Values {
			v.Values[i] = float32(i)
		}
		var wire tape
		require.NoError(t, Send(&wire, protocol.Message{Frame: new(pb.Frame), Payload: []*store.Vector{v}}))
		require.Same(t, v, pool.Get(n), "sending must release the vector")

		joined := ""
		for _, raw := range wire[1:] {
			var f pb.Frame
			require.NoError(t, proto.Unmarshal(raw, &f))
			joined += string(f.Chunk)
		}
		require.True(t, joined == string(floats.Bytes(v.Values)))
		m, err := receive(&wire)
		require.NoError(t, err)
		require.Equal(t, v.Values, m.Payload[0].Values)
	}
}

func FuzzReceive(f *testing.F) {
	var wire tape
	require.NoError(f, Send(&wire, protocol.Message{Frame: new(pb.Frame), Payload: []*store.Vector{new(store.Pool).Get(5)}}))
	f.Add(wire[0], wire[1])
	f.Add(wire[0], wire[1][:9])
	f.Fuzz(func(t *testing.T, frame, chunk []byte) {
		m, err := receive(&tape{frame, chunk})
		if err == nil && m.Vectors > 0 && m.VectorLength > 0 {
			var parsed pb.Frame
			require.NoError(t, proto.Unmarshal(chunk, &parsed))
			require.Equal(t, parsed.Chunk, floats.Bytes(m.Payload[0].Values), "only a whole vector may be delivered")
		}
	})
}

// A pipe is a stream whose messages can be read while more are sent.
type pipe chan []byte

func (p pipe) SendMsg(v any) error {
	var one tape
	err := one.SendMsg(v)
	p <- one[0]
	return err
}

func (p pipe) RecvMsg(any) error { return io.EOF }

func TestAVectorLeavesBackwardsWhileItIsFilled(t *testing.T) {
	const length = 2*chunkBytes/4 + 5
	for _, abandoned := range []bool{false, true} {
		v := new(store.Pool).Get(length)
		fill := func(from, to int) {
			for i := from; i < to; i++ {
				v.Values[i] = float32(i)
			}
			v.Filled(from, length)
		}
		v.StartFilling()
		fill(100, length)
		wire := make(pipe)
		go func() {
			_ = Send(wire, protocol.Message{Frame: &pb.Frame{Backwards: true}, Payload: []*store.Vector{v.Retain()}})
			_ = Send(wire, protocol.Message{Frame: &pb.Frame{Bye: true}})
		}()
		// The frame and two chunks come before the start of the vector has been written.
		arrived := tape{<-wire, <-wire, <-wire}
		if abandoned {
			v.StopFilling()
		} else {
			fill(0, 100)
		}
		arrived = append(arrived, <-wire, <-wire)

		m, err := receive(&arrived)
		require.NoError(t, err)
		require.Equal(t, abandoned, m.Bye, "an abandoned message is skipped")
		if !abandoned {
			require.True(t, slices.Equal(v.Values, m.Payload[0].Values))
		}
	}
}
