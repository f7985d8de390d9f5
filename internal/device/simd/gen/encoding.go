package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Go's assembler does not know the instructions for bf16, nor PREFETCHW, so this file writes them as bytes. The
// encodings are those of Intel's manual. Their registers must be named, and not left to avo.

// These are the values of the field pp, which stands for a prefix.
const (
	prefixNone = iota
	prefix66
	prefixF3
	prefixF2
)

// opcodeMap is 0F38, in which all the instructions for bf16 lie.
const opcodeMap = 2

// emitBytes emits an instruction, and tells avo which registers it reads and writes.
func emitBytes(text string, code []byte, inputs, outputs []Op) {
	Comment(text)
	for i, b := range code {
		instruction := &ir.Instruction{Opcode: "BYTE", Operands: []Op{U8(b)}}
		if i == 0 {
			instruction.Inputs = inputs
			instruction.Outputs = outputs
		}
		Instruction(instruction)
	}
}

// modRM is the byte that names two operands. The mode is one of the two below.
func modRM(mode, first, second byte) byte { return mode<<6 | first&7<<3 | second&7 }

const (
	memoryMode   = 2 // with a displacement of four bytes
	registerMode = 3
)

func number(r reg.Physical) byte { return byte(r.PhysicalIndex()) }

// invertedBit is how a prefix holds one of the high bits of a register's number.
func invertedBit(r reg.Physical, bit int) byte { return ^number(r) >> bit & 1 }

// emitEVEX emits an instruction on three registers of 512 bits.
func emitEVEX(name string, prefix, opcode byte, b, a, out reg.VecPhysical, inputs ...Op) {
	const escape, length512 = 0x62, 2
	code := []byte{
		escape,
		invertedBit(out, 3)<<7 | invertedBit(b, 4)<<6 | invertedBit(b, 3)<<5 | invertedBit(out, 4)<<4 | opcodeMap,
		^number(a)&15<<3 | 1<<2 | prefix,
		length512<<5 | invertedBit(a, 4)<<3,
		opcode,
		modRM(registerMode, number(out), number(b)),
	}
	emitBytes(fmt.Sprintf("%s %s, %s, %s", name, b.Asm(), a.Asm(), out.Asm()), code, inputs, []Op{out})
}

// convertToBF16 rounds low into the first half of out, and high into the second.
func convertToBF16(low, high, out reg.VecPhysical) {
	emitEVEX("VCVTNE2PS2BF16", prefixF2, 0x72, low, high, out, low, high)
}

// addPairProducts adds to each lane of sum the products of that lane's two values of a and of b.
func addPairProducts(b, a, sum reg.VecPhysical) {
	emitEVEX("VDPBF16PS", prefixF3, 0x52, b, a, sum, b, a, sum)
}

// writingLead is how many bytes ahead a loop prefetches what it writes.
const writingLead = 1024

// prefetchForWriting fetches a cache line that is about to be written. Any other core that has read
// the line must give up its copy, which takes long.
func prefetchForWriting(line Mem) {
	const escape, opcode, forWriting = 0x0f, 0x0d, 1
	address := reg.RAX
	LEAQ(line, address)
	emitBytes("PREFETCHW (AX)", []byte{escape, opcode, modRM(0, forWriting, number(address))}, []Op{address}, nil)
}

// A tileRegister is one of AMX's eight registers, each of 16 rows of 64 bytes.
type tileRegister byte

// vex returns the start of an AMX instruction. third is its third register, or else zero.
func vex(prefix, opcode byte, third tileRegister) []byte {
	const escape, lowRegisters = 0xc4, 7 << 5
	return []byte{escape, lowRegisters | opcodeMap, ^byte(third)&15<<3 | prefix, opcode}
}

// emitTileMove loads or stores a tile whose rows are stride bytes apart. Both registers are among the first eight.
func emitTileMove(name string, prefix byte, tile tileRegister, base, stride reg.GPPhysical, offset displacement) {
	const hasIndex = 4
	code := append(vex(prefix, 0x4b, 0), modRM(memoryMode, byte(tile), hasIndex), number(stride)<<3|number(base))
	code = append(code, offset.bytes()...)
	text := fmt.Sprintf("%s tile %d at %d(%s)(%s*1)", name, tile, offset, base.Asm(), stride.Asm())
	emitBytes(text, code, []Op{base, stride}, nil)
}

// A displacement is added to an address.
type displacement uint32

func (d displacement) bytes() []byte {
	return []byte{byte(d), byte(d >> 8), byte(d >> 16), byte(d >> 24)}
}

func (t tileRegister) load(base, stride reg.GPPhysical, offset displacement) {
	emitTileMove("TILELOADD", prefixF2, t, base, stride, offset)
}

// stream is load for values that need not stay in the first-level cache.
func (t tileRegister) stream(base, stride reg.GPPhysical, offset displacement) {
	emitTileMove("TILELOADDT1", prefix66, t, base, stride, offset)
}

func (t tileRegister) store(base, stride reg.GPPhysical, offset displacement) {
	emitTileMove("TILESTORED", prefixF3, t, base, stride, offset)
}

func (t tileRegister) zero() {
	emitBytes(fmt.Sprint("TILEZERO tile ", t), append(vex(prefixF2, 0x49, 0), modRM(registerMode, byte(t), 0)), nil, nil)
}

// addProduct adds a x b to the tile.
func (t tileRegister) addProduct(a, b tileRegister) {
	code := append(vex(prefixF3, 0x5c, b), modRM(registerMode, byte(t), byte(a)))
	emitBytes(fmt.Sprintf("TDPBF16PS tile %d += tile %d x tile %d", t, a, b), code, nil, nil)
}

// configureTiles reads the tiles' sizes from 64 bytes at that address.
func configureTiles(address reg.GPPhysical) {
	code := append(vex(prefixNone, 0x49, 0), modRM(memoryMode, 0, number(address)))
	emitBytes("LDTILECFG ("+address.Asm()+")", append(code, displacement(0).bytes()...), []Op{address}, nil)
}

// releaseTiles spares the operating system from saving the tiles.
func releaseTiles() {
	emitBytes("TILERELEASE", append(vex(prefixNone, 0x49, 0), modRM(registerMode, 0, 0)), nil, nil)
}
