package trace

import (
	"encoding/binary"
	"math"
	"time"

	"gpublame/internal/capture/shared"
	"gpublame/wrappers"
)

// A call is written before the calls inside it, which are therefore held until it returns,
// but not for longer or in greater number than this.
const (
	patience = time.Second
	mostHeld = 1 << 14
)

// thread turns one ring's records into calls.
type thread struct {
	*process
	ring      *shared.Ring
	slot      *shared.ThreadSlot
	lineStart string
	exited    bool

	queue []byte // records that were taken from the ring
	taken int    // how much of it has been dealt with

	open, held []*call // outermost first; in the order in which they began
	spare      []*call
	image      []byte
	module     string // saved for the next call
}

func (t *thread) drain() {
	t.queue, t.taken = append(t.queue[:0], t.queue[t.taken:]...), 0
	t.ring.Drain(func(_ uint16, record []byte) {
		at := len(t.queue)
		t.queue = append(t.queue, record...)
		// The process could have changed it since the ring checked it.
		binary.LittleEndian.PutUint16(t.queue[at+2:], uint16(len(record)))
	})
}

// nextTime is that of the next record. One that has none goes at once.
func (t *thread) nextTime() int64 {
	rest := t.queue[t.taken:]
	if len(rest) == 0 {
		return math.MaxInt64
	}
	kind := binary.LittleEndian.Uint16(rest)
	if kind != shared.RecordEnter && kind != shared.RecordLeave || len(rest) < 16 {
		return 0
	}
	// A time from the future is damage, and must not hold up what follows it.
	if at := int64(binary.LittleEndian.Uint64(rest[8:])); at <= t.drainedAt {
		return at
	}
	return 0
}

func (t *thread) takeRecord() {
	rest := t.queue[t.taken:]
	record := rest[:binary.LittleEndian.Uint16(rest[2:])]
	t.taken += len(record)
	ok := false
	switch binary.LittleEndian.Uint16(record) {
	case shared.RecordEnter:
		ok = t.enter(record)
	case shared.RecordLeave:
		ok = t.leave(record)
	case shared.RecordName:
		var name shared.NameRecord
		if name, rest, ok = shared.Decode[shared.NameRecord](record); ok && name.Length > 0 && int(name.Length) <= len(rest) {
			t.names[name.Key] = t.quotedKernel(rest[:name.Length])
		}
	case shared.RecordImage:
		ok = t.addToImage(record)
	}
	if !ok {
		t.damaged++
	}
}

func (t *thread) enter(record []byte) bool {
	fixed, rest, ok := shared.Decode[shared.EnterRecord](record)
	if !ok || fixed.Function == 0 || int(fixed.Function) >= len(t.functions) {
		return false
	}
	f := &t.functions[fixed.Function]
	if f.layout == nil {
		f.prepare()
	}
	if len(rest) < f.plan.ArgumentsSize {
		return false
	}
	if fixed.Flags&shared.EnterMissing != 0 {
		t.noteMissing(f)
	}
	// An exception or a longjmp has left the calls whose frames this one's overlaps.
	onStack := fixed.Flags&shared.EnterOnStack != 0
	for onStack && len(t.open) > 0 && t.innermost().onStack && t.innermost().frame <= fixed.Frame {
		t.finish()
	}
	c := t.newCall()
	*c = call{function: f, entry: append(c.entry[:0], rest...), exit: c.exit, start: fixed.Start, frame: fixed.Frame, onStack: onStack, module: t.module}
	if len(t.open) > 0 {
		c.depth = t.innermost().depth
		if t.innermost().shown && !t.failedOnly {
			c.depth++
		}
	}
	t.open, t.held, t.module = append(t.open, c), append(t.held, c), ""
	return true
}

func (t *thread) newCall() *call {
	if last := len(t.spare) - 1; last >= 0 {
		c := t.spare[last]
		t.spare = t.spare[:last]
		return c
	}
	return new(call)
}

func (t *thread) innermost() *call { return t.open[len(t.open)-1] }

func (t *thread) leave(record []byte) bool {
	fixed, rest, ok := shared.Decode[shared.LeaveRecord](record)
	index := len(t.open) - 1
	for index >= 0 && t.open[index].frame != fixed.Frame {
		index--
	}
	// With no entry, the call began in the parent of a fork.
	if !ok || index < 0 {
		return ok
	}
	c := t.open[index]
	if len(rest) < c.plan.ResultSize {
		return false
	}
	for t.innermost() != c {
		t.finish()
	}
	c.exit, c.end, c.returned = append(c.exit[:0], rest...), fixed.End, true
	if fixed.Digest != 0 {
		c.digest = fixed.Digest
	}
	t.finish()
	return true
}

// finish ends the innermost call, whether or not it has returned.
func (t *thread) finish() {
	c := t.innermost()
	t.open, c.done = t.open[:len(t.open)-1], true
	if c.hasKernel {
		t.nameKernel(c, t.names)
	}
	if len(t.open) > 0 {
		t.innermost().learnFrom(c)
	}
	if c.late {
		t.writeHeld()
		t.write(c)
	} else if len(t.open) == 0 || t.innermost().late {
		t.writeHeld()
	} else if len(t.held) > mostHeld {
		t.stopHolding(c.end)
	}
}

// learnFrom gives a call of the runtime what only the driver's call inside it knows.
func (c *call) learnFrom(inner *call) {
	if inner.shown && inner.returned {
		c.inner += int64(inner.duration())
	} else {
		c.inner += inner.inner
	}
	if c.forms.table.Kind != wrappers.Runtime {
		return
	}
	if c.launches && inner.launches && inner.kernel != nil {
		c.kernel = inner.kernel
	}
	if inner.digest != 0 {
		c.digest = inner.digest
	}
}

func (t *thread) writeHeld() {
	for _, c := range t.held {
		t.write(c)
	}
	t.held = t.held[:0]
}

// stopHolding writes what is done, and a remark for each call that is not.
func (t *thread) stopHolding(now int64) {
	for _, c := range t.held {
		if c.done {
			t.write(c)
			continue
		}
		c.late = true
		if c.shown && t.log != nil && !t.failedOnly {
			t.log.pending = c.appendRemark(t.log.pending, t.lineStart, now)
		}
	}
	t.held = t.held[:0]
}

func (t *thread) write(c *call) {
	t.calls++
	if c.shown && (!t.failedOnly || c.failed() || !c.returned) {
		c.tally.add(c)
		if t.log != nil {
			t.log.pending = c.appendLine(t.log.pending, t.lineStart, t.began)
			t.log.sendIfFull()
		}
	}
	t.spare = append(t.spare, c)
}

// catchUp is told that the records up to now have been dealt with.
func (t *thread) catchUp(now int64) {
	if len(t.held) > 0 && time.Duration(now-t.held[0].start) > patience {
		t.stopHolding(now)
	}
}

// end writes the calls that the thread was in when it ended.
func (t *thread) end() {
	for t.taken < len(t.queue) {
		t.takeRecord()
	}
	for len(t.open) > 0 {
		t.finish()
	}
	if t.ring.Damaged {
		t.damaged++
	}
}
