// Package transport carries protocol messages over gRPC streams. It also makes the gRPC
// servers and connections for those streams and for remote graphs.
//
// A message travels as its frame, followed by each of its vectors in chunks. A vector may
// still be being filled, and each chunk then leaves as soon as it has been written.
package transport

import (
	"errors"
	"iter"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training/store"
)

// A Stream is either end of a session.
type Stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// Send writes a message and frees it.
func Send(stream Stream, m protocol.Message) error {
	defer m.Free()
	m.Vectors = uint32(len(m.Payload))
	if m.Vectors > 0 {
		m.VectorLength = int64(len(m.Payload[0].Values))
	}
	if err := stream.SendMsg(m.Frame); err != nil {
		return err
	}
	for _, vector := range m.Payload {
		for from, to := range chunks(len(vector.Values), m.Backwards) {
			if !vector.Await(from, to) {
				return stream.SendMsg(&pb.Frame{Abandoned: true})
			}
			chunk := outgoingChunk{vector: vector, data: floats.Bytes(vector.Values[from:to])}
			if err := stream.SendMsg(chunk); err != nil {
				return err
			}
			busyPoll()
		}
	}
	return nil
}

// chunks yields the range of each chunk of a vector, in the order in which they travel.
func chunks(length int, backwards bool) iter.Seq2[int, int] {
	const chunkLen = chunkBytes / 4
	count := (length + chunkLen - 1) / chunkLen
	return func(yield func(from, to int) bool) {
		for i := range count {
			if backwards {
				i = count - 1 - i
			}
			if !yield(i*chunkLen, min((i+1)*chunkLen, length)) {
				return
			}
		}
	}
}

// ErrNotAdmitted means that a frame announced a payload that it may not have.
var ErrNotAdmitted = errors.New("the peer announced an unexpected payload")

var errAbandoned = errors.New("the peer abandoned the message")

// Receive reads the next whole message. It allocates for a payload only if admit accepts its frame.
func Receive(stream Stream, pool *store.Pool, admit func(*pb.Frame) bool) (protocol.Message, error) {
	for {
		m, err := receiveMessage(stream, pool, admit)
		if !errors.Is(err, errAbandoned) {
			return m, err
		}
	}
}

func receiveMessage(stream Stream, pool *store.Pool, admit func(*pb.Frame) bool) (protocol.Message, error) {
	m := protocol.Message{Frame: new(pb.Frame)}
	if err := stream.RecvMsg(m.Frame); err != nil {
		return m, err
	}
	if !admit(m.Frame) {
		return m, ErrNotAdmitted
	}
	get := pool.Get
	if m.Rows != nil {
		get = pool.GetVarying
	}
	for range m.Vectors {
		busyPoll()
		vector := get(int(m.VectorLength))
		m.Payload = append(m.Payload, vector)
		if err := receiveVector(stream, vector, m.Backwards); err != nil {
			m.Free()
			return protocol.Message{}, err
		}
	}
	return m, nil
}

func receiveVector(stream Stream, vector *store.Vector, backwards bool) error {
	chunk := new(incomingChunk)
	for from, to := range chunks(len(vector.Values), backwards) {
		chunk.data = floats.Bytes(vector.Values[from:to])
		if err := stream.RecvMsg(chunk); err != nil {
			return err
		}
		if chunk.abandoned {
			return errAbandoned
		}
	}
	return nil
}
