package estimate

import (
	"slices"

	"gpublame/attribution/event"
)

const (
	mostClasses = 1 << 17
	// Events say little of a copy this small, and its size says enough.
	smallCopyBytes = 64 << 10
	copySetUp      = 1500
	// Until a copy like it is measured.
	bytesPerNs, bytesPerNsOnDevice = 20, 1000
	unknownLength                  = 3 * microsecond
	// About so many measurements make up the spread of a class.
	spreadRemembered = 64
)

// median is that of the latest few values.
type median struct {
	values [5]int64
	count  int
	middle int64
}

func (m *median) add(value int64) {
	m.values[m.count%len(m.values)] = value
	m.count++
	sorted := m.values
	known := sorted[:min(m.count, len(sorted))]
	slices.Sort(known)
	m.middle = known[(len(known)-1)/2]
}

func (m *median) get(otherwise int64) int64 {
	if m.count == 0 {
		return otherwise
	}
	return m.middle
}

// class is work that should take about the same time. A wider one answers until it has been measured.
type class struct {
	median
	wider    *class
	guess    int64
	spread   int64 // how far measurements have lain from the median, on average
	launches int   // counted in the widest
	isFixed  bool  // the guess is better than a measurement
}

type classKey struct{ kind, shape, before uint64 }

type lengths map[classKey]*class

// like returns the class of a call's work: its function and grid, and those of the thread's work before it.
func (l lengths) like(call *event.Call, lastShape *uint64) *class {
	key := classKey{
		kind:  uint64(call.Kernel)<<32 | uint64(call.Op)<<16 | uint64(call.From)<<8 | uint64(call.To),
		shape: call.Other + call.Bytes + 1, before: *lastShape + 1,
	}
	*lastShape = key.kind*31 + key.shape
	if c := l[key]; c != nil {
		return c
	}
	if len(l) >= mostClasses {
		clear(l)
	}
	var wider *class
	keys := []classKey{{kind: key.kind}, {kind: key.kind, shape: key.shape}, key}
	if call.Op != event.OpKernel || call.Kernel == 0 {
		keys = keys[1:]
	}
	for _, key := range keys {
		if l[key] == nil {
			l[key] = newClass(call, wider)
		}
		wider = l[key]
	}
	return wider
}

func newClass(call *event.Call, wider *class) *class {
	c := &class{wider: wider}
	if call.Op == event.OpCopy || call.Op == event.OpCopyAsync {
		speed := uint64(bytesPerNs)
		if call.WorkKind() == event.CopyDtoD {
			speed = bytesPerNsOnDevice
		}
		c.guess, c.isFixed = copySetUp+int64(min(call.Bytes, 1<<50)/speed), call.Bytes <= smallCopyBytes
	}
	return c
}

func (c *class) widest() *class {
	for c.wider != nil {
		c = c.wider
	}
	return c
}

func (c *class) add(length int64) {
	for ; c != nil; c = c.wider {
		c.median.add(length)
		c.spread += (max(length-c.middle, c.middle-length) - c.spread) / int64(min(c.count, spreadRemembered))
	}
}

func (c *class) length() (length int64, isUnknown bool) {
	for known := c; known != nil; known = known.wider {
		if known.count > 0 {
			return known.middle, false
		}
	}
	if c.guess == 0 {
		return unknownLength, true
	}
	return c.guess, false
}
