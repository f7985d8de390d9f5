//go:build gpu

package cuda

import (
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

// A doubleBuffer lets a batch cross the bus while the kernels still read the one before. A graph's
// addresses are fixed, so the batch cannot go straight to the arena. It lands elsewhere on the GPU,
// and is moved into place between two steps, which is many times quicker than crossing the bus.
//
// There are two pinned buffers and two landing places, which take turns.
type doubleBuffer struct {
	landing cu.DevicePtr // This goes with the mirror's host memory and its mark of the upload.
	landed  *mark

	// These had the last turn.
	otherHost     unsafe.Pointer
	otherLanding  cu.DevicePtr
	otherUploaded *mark
}

func (p *program) DoubleBuffer(b plan.Buffer) error {
	_, err := p.withMirror(b, p.addDoubleBuffer)
	return err
}

func (p *program) addDoubleBuffer(m *mirror) (err error) {
	d := &doubleBuffer{}
	if d.landing, err = p.alloc("the next batch", int(m.bytes)); err != nil {
		return err
	}
	if d.otherLanding, err = p.alloc("the next batch", int(m.bytes)); err != nil {
		return err
	}
	if d.otherHost, err = p.pin(int(m.bytes)); err != nil {
		return err
	}
	if d.landed, err = p.newMark(p.uploads); err != nil {
		return err
	}
	if d.otherUploaded, err = p.newMark(p.compute); err != nil {
		return err
	}
	m.double = d
	return nil
}

// uploadAhead starts the copy at once, whatever kernels are queued. The landing place is free,
// because Host has waited until the batch that last had this turn was moved out of it.
func (p *program) uploadAhead(m *mirror) error {
	d := m.double
	if err := cu.MemcpyHtoDAsync(d.landing, m.host, m.bytes, p.uploads.stream); err != nil {
		return failed("copying to the GPU", err)
	}
	if err := p.compute.follow(d.landed); err != nil {
		return err
	}
	if err := cu.MemcpyDtoDAsync(m.device, d.landing, m.bytes, p.stream); err != nil {
		return failed("copying within the GPU", err)
	}
	if err := m.uploaded.put(); err != nil {
		return err
	}
	m.host, d.otherHost = d.otherHost, m.host
	m.uploaded, d.otherUploaded = d.otherUploaded, m.uploaded
	d.landing, d.otherLanding = d.otherLanding, d.landing
	return nil
}
