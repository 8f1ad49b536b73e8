package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// registry is the threads, processes and devices that something is still held for.
type registry struct {
	threads     []*thread // by ID
	threadsByID map[event.ThreadID]*thread
	processes   map[event.ProcessID]*process
	devices     map[event.DeviceID]*device

	// The latest answers.
	recentThreads [1024]*thread // by ID, modulo their number
	lastDevice    *device
}

func newRegistry() registry {
	return registry{threadsByID: map[event.ThreadID]*thread{}, processes: map[event.ProcessID]*process{}, devices: map[event.DeviceID]*device{}}
}

func (r *registry) introduce(introduced event.Thread) *thread {
	t := r.threadsByID[introduced.ID]
	if t == nil {
		t = &thread{Thread: introduced, process: r.process(introduced.Process), born: forever, firstCall: forever, exit: forever}
		t.steps = loops.Thread{ID: t.ID, Process: t.Process}
		t.process.threads++
		i, _ := slices.BinarySearchFunc(r.threads, t.ID, func(other *thread, id event.ThreadID) int { return cmp.Compare(other.ID, id) })
		r.threadsByID[t.ID], r.threads = t, slices.Insert(r.threads, i, t)
	}
	return t
}

// knownThread returns nil for a thread that has been forgotten.
func (r *registry) knownThread(id event.ThreadID) *thread {
	recent := &r.recentThreads[int(id)%len(r.recentThreads)]
	if *recent == nil || (*recent).ID != id {
		*recent = r.threadsByID[id]
	}
	return *recent
}

// forgetID leaves the thread in the list, from which its caller takes it.
func (r *registry) forgetID(id event.ThreadID) {
	delete(r.threadsByID, id)
	r.recentThreads[int(id)%len(r.recentThreads)] = nil
}

// thread makes one with no labels for events that come long after their
// thread's exit.
func (r *registry) thread(id event.ThreadID) *thread {
	t := r.knownThread(id)
	if t == nil {
		t = r.introduce(event.Thread{ID: id})
		t.exit = 0
	}
	return t
}

func (r *registry) process(id event.ProcessID) *process {
	p := r.processes[id]
	if p == nil {
		p = &process{
			id: id, firstCall: forever, end: forever, listensFrom: forever, gain: new(processGain),
			contexts: map[uint64]*context{}, streams: map[uint64]*stream{},
			events: map[uint64]*cudaEvent{}, graphs: map[uint64]*capture{}, pooled: map[uint64]bool{},
		}
		r.processes[id] = p
	}
	return p
}

func (r *registry) device(id event.DeviceID) *device {
	if r.lastDevice == nil || r.lastDevice.totals.Device != id {
		if r.lastDevice = r.devices[id]; r.lastDevice == nil {
			r.lastDevice = &device{totals: DeviceTotals{Device: id}, doubts: map[*stream]*work{}}
			r.devices[id] = r.lastDevice
		}
	}
	return r.lastDevice
}
