package probes

import (
	"sync/atomic"
	"unsafe"
)

// These mirror version 1 of the memory in include/warpsight/probe.h. Programs keep the header that
// they were built with, so a later version is read beside this one, never instead of it.
const (
	magic       = 0x52505357
	version     = 1
	segmentSize = 16 << 20
	fileName    = "warpsight-probes"

	maxSlots = 16384
	maxText  = 1024
	maxTags  = 8
	binCount = 252
)

type kind uint32

const (
	kindGauge kind = iota + 1
	kindCounter
	kindHistogram
	kindProfile
	kindFrame
	kindProcessTag

	onDevice kind = 0x100 // a flag that matters only to the writer
)

// header mirrors warpsight_impl_segment.
type header struct {
	magic, version   atomic.Uint32
	token            [56]byte
	claimed, refused atomic.Uint64
	slots            [maxSlots]slot
}

// slot mirrors warpsight_impl_slot.
type slot struct {
	kind, parent, data, text, textSize atomic.Uint32
}

// pair mirrors the part of warpsight_instrument_data that every probe has.
type pair struct {
	value, count atomic.Uint64
}

// distribution mirrors all of warpsight_instrument_data.
type distribution struct {
	_             pair
	sum, min, max atomic.Uint64
	bins          [binCount]atomic.Uint64
}

// view returns the T at an offset of memory, or nil if it is misaligned or not wholly inside.
func view[T header | pair | distribution](memory []byte, offset uint32) *T {
	var v *T
	if offset%8 != 0 || uintptr(offset)+unsafe.Sizeof(*v) > uintptr(len(memory)) {
		return nil
	}
	return (*T)(unsafe.Pointer(&memory[offset]))
}
