package cpu

import (
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

func init() { register((*program).conv) }

// A convolution is a matrix product for each image. im2col spreads the image out as
// patches[C*Taps, OutH*OutW], which has a row for each plane and tap, and a column for
// each position of the window. Each thread builds its own, so that it stays in the cache.
type convolution struct {
	plan.Conv
	set                 *simd.Set
	x, filters, y, bias []float32
	add, activate       simd.MapFunc // activate may be nil

	outH, outW int
	patchRows  int // C*Taps
	patchCols  int // OutH*OutW
	pitch      int // the distance between the rows of a padded plane
	paddedSize int // the values in a padded plane
}

// slack is what the vector loops may touch beyond a row.
const slack = 8

func (p *program) newConvolution(o plan.Conv) *convolution {
	c := &convolution{
		Conv:      o,
		set:       p.set,
		x:         o.X.In(p.arena),
		filters:   o.Filters.In(p.arena),
		y:         o.Y.In(p.arena),
		bias:      o.Bias.In(p.arena),
		add:       p.set.Map(plan.Add),
		outH:      o.OutH(),
		outW:      o.OutW(),
		patchRows: o.C * o.Taps(),
		patchCols: o.OutH() * o.OutW(),
		pitch:     o.W + o.Pad[1] + o.PadEnd[1] + slack,
	}
	if o.Activation != "" {
		c.activate = p.set.Map(o.Activation)
	}
	return c
}

func (p *program) conv(o plan.Conv) kernel {
	c := p.newConvolution(o)
	if direct := p.directConv(c); direct != nil {
		return direct
	}
	c.paddedSize = (o.H + o.Pad[0] + o.PadEnd[0]) * c.pitch
	p.reserveTemp(c.paddedSize + c.patchRows*c.patchCols + slack)
	switch o.Pass {
	case plan.Forward:
		return p.convForward(c)
	case plan.InputGrad:
		return p.convInputGrad(c)
	default:
		return p.convFilterGrad(c)
	}
}

// convForward computes Y[F,patchCols] = Filters[F,patchRows] x patches for each image.
func (p *program) convForward(c *convolution) kernel {
	g := p.prepare(&product{m: c.F, n: c.patchCols, k: c.patchRows})
	return p.splitFinely(c.N, c.imageCost(), func(s *scratch, from, to int) {
		padded, patches := c.workspace(s)
		for n := from; n < to; n++ {
			out := c.output(n)
			c.im2col(patches, padded, c.image(n))
			g.multiplyAll(s, &operands{c: out, a: c.filters, b: patches})
			c.finish(out)
		}
	})
}

// finish adds the bias to one image of Y, and applies the activation.
func (c *convolution) finish(out []float32) { c.finishPart(out, 0, c.F, 0, c.outH) }

// finishPart is finish for a range of the filters, and a range of the rows.
func (c *convolution) finishPart(out []float32, first, end, top, bottom int) {
	wholePlanes := bottom-top == c.outH
	for f := first; f < end; f++ {
		rows := out[f*c.patchCols:][top*c.outW : bottom*c.outW]
		if c.bias != nil {
			c.add(rows, rows, c.bias[f:f+1])
		}
		if c.activate != nil && !wholePlanes {
			c.activate(rows, rows, nil)
		}
	}
	if c.activate != nil && wholePlanes { // They lie end to end, so one call covers them.
		planes := out[first*c.patchCols : end*c.patchCols]
		c.activate(planes, planes, nil)
	}
}

// convInputGrad computes patches = transpose(Filters) x Y for each image, and sums them into X.
func (p *program) convInputGrad(c *convolution) kernel {
	g := p.prepare(&product{m: c.patchRows, n: c.patchCols, k: c.F, transA: true})
	return p.splitFinely(c.N, c.imageCost(), func(s *scratch, from, to int) {
		padded, patches := c.workspace(s)
		for n := from; n < to; n++ {
			g.multiplyAll(s, &operands{c: patches, a: c.filters, b: c.output(n)})
			c.col2im(c.image(n), padded, patches)
		}
	})
}

// convFilterGrad sums Y x transpose(patches) over each group's images, into Filters[Groups,F,patchRows].
func (p *program) convFilterGrad(c *convolution) kernel {
	g := p.prepare(&product{m: c.F, n: c.patchRows, k: c.patchCols, transB: true, accumulate: true})
	size := c.F * c.patchRows
	return p.splitFinely(c.Groups, c.imageCost()*ceilDiv(c.N, c.Groups), func(s *scratch, from, to int) {
		padded, patches := c.workspace(s)
		for group := from; group < to; group++ {
			sum := c.filters[group*size:][:size]
			clear(sum)
			first, end := c.Group(group)
			for n := first; n < end; n++ {
				c.im2col(patches, padded, c.image(n))
				g.multiplyAll(s, &operands{c: sum, a: c.output(n), b: patches})
			}
		}
	})
}

// imageCost is about the number of vector instructions that one image takes.
func (c *convolution) imageCost() int { return c.F * c.patchRows * c.patchCols / 8 }

// image returns X from the start of its n'th image.
func (c *convolution) image(n int) []float32 { return c.x[n*c.C*c.H*c.W:] }

// output returns the n'th image of Y.
func (c *convolution) output(n int) []float32 { return c.y[n*c.F*c.patchCols:][:c.F*c.patchCols] }

// workspace divides a thread's memory into one padded plane and the patches.
func (c *convolution) workspace(s *scratch) (padded, patches []float32) {
	return s.temp[:c.paddedSize], s.temp[c.paddedSize:]
}

// fromTap returns the padded plane from where a tap of the first window falls.
func (c *convolution) fromTap(padded []float32, ky, kx int) []float32 {
	return padded[ky*c.Dilation[0]*c.pitch+kx*c.Dilation[1]:]
}

// im2col fills patches[C*Taps, OutH*OutW] from image[C,H,W], padding one plane at a time.
func (c *convolution) im2col(patches, padded, image []float32) {
	clear(padded)
	inside := padded[c.Pad[0]*c.pitch+c.Pad[1]:]
	rowStep := c.Stride[0] * c.pitch // from one row of windows to the next
	for plane := range c.C {
		if c.W%8 == 0 { // Otherwise Pack would spill into the padding.
			c.set.Pack(inside, c.pitch, image[plane*c.H*c.W:], c.W, c.H, c.W)
		} else {
			for y := range c.H {
				copy(inside[y*c.pitch:], image[(plane*c.H+y)*c.W:][:c.W])
			}
		}
		for ky := range c.Size[0] {
			for kx := range c.Size[1] {
				from := c.fromTap(padded, ky, kx)
				switch {
				case c.Stride[1] == 1:
					// The last strip spills into the next row, so it goes first.
					for x := (c.outW - 1) &^ (simd.RowCols - 1); x >= 0; x -= simd.RowCols {
						c.set.CopyRows(patches[x:], c.outW, from[x:], rowStep, c.outH, min(simd.RowCols, c.outW-x))
					}
				case c.Stride[1] == 2 && c.outW%8 == 0 && c.set.EvenColumns != nil:
					c.set.EvenColumns(patches, c.outW, from, rowStep, c.outH, c.outW)
				default:
					for y := range c.outH {
						gatherEvery(patches[y*c.outW:][:c.outW], from[y*rowStep:], c.Stride[1])
					}
				}
				patches = patches[c.outH*c.outW:]
			}
		}
	}
}

// col2im is im2col's transpose: it sums patches[C*Taps, OutH*OutW] into image[C,H,W].
func (c *convolution) col2im(image, padded, patches []float32) {
	inside := padded[c.Pad[0]*c.pitch+c.Pad[1]:]
	rowStep := c.Stride[0] * c.pitch
	for plane := range c.C {
		clear(padded)
		for ky := range c.Size[0] {
			for kx := range c.Size[1] {
				to := c.fromTap(padded, ky, kx)
				if c.Stride[1] == 1 {
					for x := 0; x < c.outW; x += simd.RowCols {
						c.set.AddRows(to[x:], rowStep, patches[x:], c.outW, c.outH, min(simd.RowCols, c.outW-x))
					}
				} else {
					for y := range c.outH {
						addToEvery(to[y*rowStep:], patches[y*c.outW:][:c.outW], c.Stride[1])
					}
				}
				patches = patches[c.outH*c.outW:]
			}
		}
		for y := range c.H {
			copy(image[(plane*c.H+y)*c.W:][:c.W], inside[y*c.pitch:])
		}
	}
}

// gatherEvery sets row[i] = from[i*stride].
func gatherEvery(row, from []float32, stride int) {
	for i := range row {
		row[i] = from[i*stride]
	}
}

// addToEvery adds row[i] to to[i*stride].
func addToEvery(to, row []float32, stride int) {
	for i, v := range row {
		to[i*stride] += v
	}
}
