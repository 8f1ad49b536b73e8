package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

// machine runs a program forwards and writes its scene, so that the same program can
// be run with and without a change. A device runs one kernel at a time, in the order
// of their launches. Times are in microseconds.
type machine struct {
	actor
	now     int64
	devices int // stream n is on device n modulo this

	removed map[string]bool
	faster  map[string]int64

	streamDone, deviceDone, eventDone map[int]int64
	queued                            map[int][]int64 // the ends of a stream's work
}

func newMachine(t *testing.T) *machine { return machineOf(newScene(t)) }

func machineOf(a actor) *machine {
	return &machine{
		actor: a, now: 1000, devices: 1,
		streamDone: map[int]int64{}, deviceDone: map[int]int64{}, eventDone: map[int]int64{}, queued: map[int][]int64{},
	}
}

func (m *machine) handle(stream int) uint64 { return 0x1000 + uint64(stream) }

func (m *machine) on(stream int) actor { return m.onDevice(event.DeviceID(1 + stream%m.devices)) }

// rounds runs a loop, and then waits for every device.
func (m *machine) rounds(n int, round func()) {
	for range n {
		round()
	}
	for device := range m.devices {
		m.syncContext("finish", device)
	}
}

func (m *machine) compute(site string, length int64) {
	const period = 4000
	for time := (m.now/period + 1) * period; time <= m.now+length; time += period {
		m.works(site, time-1)
	}
	m.now += length
}

func (m *machine) kernel(name string, stream int, length int64) {
	const depth = 1024
	returns, queue := m.now+5, m.queued[stream]
	isFull := len(queue) >= depth && queue[len(queue)-depth] > returns
	if isFull {
		returns = queue[len(queue)-depth] + 1
	}
	start := max(returns+3, m.streamDone[stream]+1, m.deviceDone[stream%m.devices]+1)
	end := start + length/max(m.faster[name], 1)
	if call := m.on(stream).slowLaunch(m.now, returns, m.handle(stream), name).ran(start, end); isFull {
		call.noted(event.NoteQueueFull)
	}
	m.now, m.streamDone[stream], m.deviceDone[stream%m.devices], m.queued[stream] = returns, end, end, append(queue, end)
}

// download is a copy to pageable memory, or if its site is removed, to pinned memory.
func (m *machine) download(site string, stream int) {
	start := max(m.now+6, m.streamDone[stream]+1)
	returns, to := start+4, event.PageableMemory
	if m.removed[site] {
		returns, to = m.now+5, event.PinnedMemory
	}
	m.on(stream).call(site, m.now, returns, event.Call{Op: event.OpCopyAsync, Stream: m.handle(stream), To: to}).copied(event.CopyDtoH, start, start+2)
	m.now, m.streamDone[stream] = returns, start+2
}

func (m *machine) block(site string, stream int, call event.Call, until int64) {
	if !m.removed[site] {
		returns := max(m.now, until) + 2
		m.on(stream).call(site, m.now, returns, call)
		m.now = returns
	}
}

func (m *machine) syncStream(site string, stream int) {
	m.block(site, stream, event.Call{Op: event.OpStreamSync, Stream: m.handle(stream)}, m.streamDone[stream])
}

func (m *machine) syncContext(site string, stream int) {
	var until int64
	for other, done := range m.streamDone {
		if other%m.devices == stream%m.devices {
			until = max(until, done)
		}
	}
	m.block(site, stream, event.Call{Op: event.OpContextSync}, until)
}

// Each stream has an event of its own.
func (m *machine) recordEvent(stream int) {
	m.on(stream).do(m.now, event.Call{Op: event.OpEventRecord, Stream: m.handle(stream), Handle: m.handle(stream)})
	m.now, m.eventDone[stream] = m.now+1, m.streamDone[stream]
}

func (m *machine) streamAwaits(stream, cudaEvent int) {
	m.on(stream).do(m.now, event.Call{Op: event.OpEventWait, Stream: m.handle(stream), Handle: m.handle(cudaEvent)})
	m.now, m.streamDone[stream] = m.now+1, max(m.streamDone[stream], m.eventDone[cudaEvent])
}

func (m *machine) syncOnEvent(site string, cudaEvent int) {
	m.block(site, cudaEvent, event.Call{Op: event.OpEventSync, Handle: m.handle(cudaEvent)}, m.eventDone[cudaEvent])
}
