package transport

import (
	"bytes"
	"errors"
	"io"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/internal/training/store"
)

const (
	chunkBytes = 1 << 20
	chunkField = 3 // The number of the field Frame.chunk.
)

// The codec writes ordinary protobuf. It only spares chunks the copies and
// allocations of a bytes field, which otherwise take most of a step.
type codec struct{ encoding.CodecV2 }

var chunkCodec = codec{encoding.GetCodecV2(protocodec.Name)}

// An outgoingChunk is a part of a vector, which is lent to gRPC without a copy. gRPC
// returns each buffer to its pool once the bytes are written. So the chunk poses as that
// pool, to learn when it can release the vector.
type outgoingChunk struct {
	vector *store.Vector
	data   []byte
}

func (outgoingChunk) Get(int) *[]byte { panic("transport: a lent buffer has no pool") }

func (c outgoingChunk) Put(*[]byte) { c.vector.Release() }

// An incomingChunk is the part of a vector that the codec is to read into.
type incomingChunk struct {
	data      []byte
	abandoned bool // The peer sent abandonedFrame instead.
}

var abandonedFrame, _ = proto.Marshal(&pb.Frame{Abandoned: true})

// chunkHeader returns the bytes that precede a chunk in a frame that holds nothing else.
func chunkHeader(length int) []byte {
	tag := protowire.AppendTag(nil, chunkField, protowire.BytesType)
	return protowire.AppendVarint(tag, uint64(length))
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	chunk, ok := v.(outgoingChunk)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	header := chunkHeader(len(chunk.data))
	if mem.IsBelowBufferPoolingThreshold(len(chunk.data)) {
		// gRPC never returns so small a buffer to its pool, so it gets a copy.
		copied := append(header, chunk.data...)
		return mem.BufferSlice{mem.SliceBuffer(copied)}, nil
	}
	chunk.vector.Retain()
	return mem.BufferSlice{mem.SliceBuffer(header), mem.NewBuffer(&chunk.data, chunk)}, nil
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	into, ok := v.(*incomingChunk)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	if data.Len() == len(abandonedFrame) && bytes.Equal(data.Materialize(), abandonedFrame) {
		into.abandoned = true
		return nil
	}
	reader := data.Reader()
	defer func() { _ = reader.Close() }()

	length := len(into.data)
	wantHeader := chunkHeader(length)
	header := make([]byte, len(wantHeader))
	_, err := io.ReadFull(reader, header)
	if err != nil || !bytes.Equal(header, wantHeader) || reader.Remaining() != length {
		return errors.New("expected the next chunk of a vector")
	}
	_, err = io.ReadFull(reader, into.data)
	return err
}
