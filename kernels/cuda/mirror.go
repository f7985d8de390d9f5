//go:build gpu

package cuda

import (
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

var _ plan.Overlapping = (*program)(nil)

// A mirror is the pinned host copy of a buffer, through which its values go to and from the GPU.
type mirror struct {
	host   unsafe.Pointer
	device cu.DevicePtr
	bytes  int64

	uploaded   *mark // After this the host's memory may be written again.
	computed   *mark // After this the last download may begin.
	downloaded *mark // After this the host's memory holds that download.

	double *doubleBuffer // It is nil unless the buffer's uploads overlap with the kernels.
}

func (p *program) Host(b plan.Buffer) ([]float32, error) { return p.withMirror(b, p.awaitUpload) }

func (p *program) Upload(b plan.Buffer) error {
	_, err := p.withMirror(b, p.upload)
	return err
}

func (p *program) StartDownload(b plan.Buffer) error {
	_, err := p.withMirror(b, p.startDownload)
	return err
}

func (p *program) FinishDownload(b plan.Buffer) ([]float32, error) {
	return p.withMirror(b, p.finishDownload)
}

func (p *program) Download(b plan.Buffer) ([]float32, error) {
	if err := p.StartDownload(b); err != nil {
		return nil, err
	}
	return p.FinishDownload(b)
}

// withMirror calls use on the mirror of b, and returns its values.
func (p *program) withMirror(b plan.Buffer, use func(*mirror) error) ([]float32, error) {
	if p.broken != nil {
		return nil, p.broken
	}
	var values []float32
	err := p.inContext(func() error {
		m, err := p.mirrorOf(b)
		if err != nil {
			return err
		}
		values = unsafe.Slice((*float32)(m.host), b.Len)
		return use(m)
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// mirrorOf returns the mirror of b, which it makes on first use.
func (p *program) mirrorOf(b plan.Buffer) (m *mirror, err error) {
	if m, ok := p.mirrors[b]; ok {
		return m, nil
	}
	m = &mirror{device: p.address(b), bytes: 4 * int64(b.Len)}
	if m.host, err = p.pin(4 * b.Len); err != nil {
		return nil, err
	}
	if m.uploaded, err = p.newMark(p.compute); err != nil {
		return nil, err
	}
	if m.computed, err = p.newMark(p.compute); err != nil {
		return nil, err
	}
	if m.downloaded, err = p.newMark(p.downloads); err != nil {
		return nil, err
	}
	p.mirrors[b] = m
	return m, nil
}

// awaitUpload makes it safe to write to m.
func (p *program) awaitUpload(m *mirror) error { return m.uploaded.wait() }

// upload copies in order with the kernels, since earlier ones may read the buffer and later ones need it.
func (p *program) upload(m *mirror) error {
	if m.double != nil {
		return p.uploadAhead(m)
	}
	if err := cu.MemcpyHtoDAsync(m.device, m.host, m.bytes, p.stream); err != nil {
		return failed("copying to the GPU", err)
	}
	return m.uploaded.put()
}

// startDownload copies after the kernels that are queued so far, and beside those that come later.
func (p *program) startDownload(m *mirror) error {
	if err := p.downloads.follow(m.computed); err != nil {
		return err
	}
	if err := cu.MemcpyDtoHAsync(m.host, m.device, m.bytes, p.downloads.stream); err != nil {
		return failed("copying from the GPU", err)
	}
	return m.downloaded.put()
}

func (p *program) finishDownload(m *mirror) error {
	if err := m.downloaded.wait(); err != nil {
		return err
	}
	m.computed.notePassed()
	return nil
}
