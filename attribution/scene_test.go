package attribution_test

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// A scene is a run written out by hand. All its times are in microseconds.
type scene struct {
	*testing.T
	run         event.Batch
	policy      Policy
	names       []string // of stacks and kernels, from ID 1
	correlation uint32
	places      []event.Place
}

// Stream handles, and so on.
const (
	streamA, streamB, streamC    uint64 = 0xa0, 0xb0, 0xc0
	cudaEvent, graph, executable uint64 = 0xe0, 0xf0, 0xf1
)

// actor is a thread of a scene, with one device's context current.
type actor struct {
	*scene
	thread  event.ThreadID
	process event.ProcessID
	device  event.DeviceID
}

// newScene returns the first thread of a process that has GPU times.
func newScene(t *testing.T) actor {
	return actor{scene: &scene{T: t}}.newProcess(event.FullTiming)
}

func untimedScene(t *testing.T) actor {
	return actor{scene: &scene{T: t}}.newProcess(event.NoTiming)
}

func (a actor) newProcess(coverage event.Coverage) actor {
	a.process, a.device = event.ProcessID(len(a.run.Threads)+1), 1
	a.cover(0, coverage)
	return a.newThread()
}

func (a actor) newThread() actor {
	a.thread = event.ThreadID(len(a.run.Threads) + 1)
	a.run.Threads = append(a.run.Threads, event.Thread{ID: a.thread, Process: a.process, Group: event.GroupID(a.thread)})
	return a
}

func (a actor) onDevice(device event.DeviceID) actor {
	a.device = device
	return a
}

func (a actor) cover(time int64, coverage event.Coverage) {
	a.run.Coverage = append(a.run.Coverage, event.CoverageChange{Time: time * us, Process: a.process, Coverage: coverage})
}

func (s *scene) window(opens, closes int64) {
	if len(s.run.Window) == 0 {
		s.run.Window = []event.WindowChange{{Time: 0, Delta: -1}}
	}
	s.run.Window = append(s.run.Window, event.WindowChange{Time: opens * us, Delta: 1}, event.WindowChange{Time: closes * us, Delta: -1})
}

func (s *scene) id(name string) uint32 {
	if !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
	return uint32(slices.Index(s.names, name) + 1)
}

// madeCall lets a scene add what CUPTI says of a call.
type madeCall struct {
	actor
	event.Call
	correlation uint32
}

func (a actor) call(site string, start, end int64, call event.Call) madeCall {
	call.Start, call.End, call.Stack = start*us, end*us, event.StackID(a.id(site))
	call.Thread, call.Device, call.Context = a.thread, a.device, 0x100+uint64(a.device)
	a.run.Calls = append(a.run.Calls, call)
	a.correlation++
	return madeCall{a, call, a.correlation}
}

// do makes a call that takes no time worth noting.
func (a actor) do(time int64, call event.Call) { a.call("other", time, time+1, call) }

func (c madeCall) noted(kind event.NoteKind) madeCall {
	c.run.Notes = append(c.run.Notes, event.Note{Time: c.Start + 1, Thread: c.thread, Correlation: c.correlation, Kind: kind})
	return c
}

func (c madeCall) made(start, end int64, record event.Work) madeCall {
	record.Start, record.End, record.Process, record.Device, record.Correlation = start*us, end*us, c.process, c.device, c.correlation
	c.run.Work = append(c.run.Work, record)
	return c.noted(event.NoteCorrelation)
}

func (c madeCall) ran(start, end int64) madeCall {
	return c.made(start, end, event.Work{Kernel: c.Kernel})
}

func (c madeCall) copied(kind event.WorkKind, start, end int64) madeCall {
	return c.made(start, end, event.Work{Kind: kind, Bytes: c.Bytes})
}

func (c madeCall) node(index uint32, kernel string, start, end int64) madeCall {
	return c.made(start, end, event.Work{Kernel: event.KernelID(c.id(kernel)), Node: index + 1})
}

// launch takes 5 µs, at a site named for the kernel.
func (a actor) launch(time int64, stream uint64, kernel string) madeCall {
	return a.slowLaunch(time, time+5, stream, kernel)
}

func (a actor) slowLaunch(start, end int64, stream uint64, kernel string) madeCall {
	return a.call("launch_"+kernel, start, end, event.Call{Op: event.OpKernel, Stream: stream, Kernel: event.KernelID(a.id(kernel))})
}

// orphan is a kernel whose launch was not seen.
func (a actor) orphan(kernel string, start, end int64) {
	a.correlation++
	a.run.Work = append(a.run.Work, event.Work{
		Start: start * us, End: end * us, Process: a.process, Device: a.device, Correlation: a.correlation, Kernel: event.KernelID(a.id(kernel)),
	})
}

func (a actor) sync(start, end int64, stream uint64) {
	a.call("sync", start, end, event.Call{Op: event.OpStreamSync, Stream: stream})
}

func (a actor) syncDevice(start, end int64) {
	a.call("sync_device", start, end, event.Call{Op: event.OpContextSync})
}

func (a actor) syncEvent(start, end int64) {
	a.call("sync_event", start, end, event.Call{Op: event.OpEventSync, Handle: cudaEvent})
}

func (a actor) create(time int64, stream uint64, flags uint32) {
	a.do(time, event.Call{Op: event.OpStreamCreate, Other: stream, Flags: flags})
}

func (a actor) record(time int64, stream uint64) {
	a.do(time, event.Call{Op: event.OpEventRecord, Stream: stream, Handle: cudaEvent})
}

func (a actor) awaitEvent(time int64, stream uint64) {
	a.do(time, event.Call{Op: event.OpEventWait, Stream: stream, Handle: cudaEvent})
}

// ask queries a stream at each time, for 1 µs.
func (a actor) ask(site string, stream uint64, answer event.Status, times ...int64) {
	for _, time := range times {
		a.call(site, time, time+1, event.Call{Op: event.OpStreamPoll, Stream: stream, Status: answer})
	}
}

// sample takes one at each time, which stands for 4 ms.
func (a actor) sample(site string, sample event.Sample, times ...int64) {
	for _, time := range times {
		sample.Time, sample.Weight, sample.Thread, sample.Stack = time*us, 4*ms, a.thread, event.StackID(a.id(site))
		a.run.Samples = append(a.run.Samples, sample)
	}
}

func (a actor) works(site string, times ...int64) {
	a.sample(site, event.Sample{State: event.Running}, times...)
}

// blame returns the scene's result, which must not depend on how it is delivered.
func (s *scene) blame() *Blame {
	s.Helper()
	blame := blameOf(s.policy, &s.run)
	checkBooks(s, blame)
	cut := blameOf(s.policy, delivery{batches: 100}.cut(&s.run, rand.New(rand.NewPCG(1, 1)))...)
	if !reflect.DeepEqual(blame, cut) {
		s.Errorf("in one batch:\n%+v\nin many:\n%+v", blame, cut)
	}
	return blame
}

// describe spells a row's stack from the root, then its reason or state.
func (s *scene) describe(key Key) string {
	name := func(id uint32) string { return append([]string{"?"}, s.names...)[id] }
	work := name(uint32(key.Leaf.Kernel))
	if key.Leaf.Work != event.KernelWork {
		work = []string{"", "memset", "HtoD", "DtoH", "DtoD", "HtoH", "peer", "copy"}[key.Leaf.Work]
	}
	words := []string{name(uint32(key.Stack))}
	if key.Captured != 0 {
		words = append(words, "[captured]", name(uint32(key.Captured)))
	}
	if key.Meanwhile != 0 {
		words = append(words, "[meanwhile]", name(uint32(key.Meanwhile)))
	}
	words = append(words, map[event.LeafKind]string{
		event.GPUWork: work, event.After: "[after " + work + "]", event.GraphWork: "[after graph]", event.HostFunction: "[host function]",
		event.StreamOperation: "[stream operation]", event.LaunchLatency: "[latency]", event.Driver: "[driver]", event.Unknown: "[unknown]", event.Unsampled: "[unsampled]",
		event.OtherGPU:    "[another GPU]",
		event.Unexplained: "[unexplained]", event.PoolTrim: "[pool trim]",
	}[key.Leaf.Kind])
	if key.Reason > event.Explicit {
		words = append(words, key.Reason.String())
	}
	words = append(words, map[event.State]string{event.Runnable: "runnable", event.Blocked: "blocked"}[key.State])
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// shares is a value by stack. The reason explicit and the state running go without saying.
type shares map[string]int64

func (s *scene) wantTime(value func(Values) int64, want shares) {
	s.Helper()
	inNanoseconds := shares{}
	for stack, time := range want {
		inNanoseconds[stack] = time * us
	}
	s.wantCount(value, inNanoseconds)
}

func (s *scene) wantCount(value func(Values) int64, want shares) {
	s.Helper()
	got := shares{}
	for _, row := range s.blame().Rows {
		if value(row.Values) != 0 {
			got[s.describe(row.Key)] += value(row.Values)
		}
	}
	if !maps.Equal(got, want) {
		s.Errorf("\n got %v\nwant %v", got, want)
	}
}

func (s *scene) wantDevices(want ...DeviceTotals) {
	s.Helper()
	for i, d := range want {
		want[i] = DeviceTotals{
			Device: d.Device, FirstStart: d.FirstStart * us, LastEnd: d.LastEnd * us, Busy: d.Busy * us, Idle: d.Idle * us, Unknown: d.Unknown * us,
			Unexplained: d.Unexplained * us,
		}
	}
	if got := withoutPhases(s.blame().Devices); !slices.Equal(got, want) {
		s.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func withoutPhases(devices []DeviceTotals) []DeviceTotals {
	devices = slices.Clone(devices)
	for i := range devices {
		devices[i].RepeatingBusy, devices[i].RepeatingIdle = 0, 0
	}
	return devices
}

// rowOf returns the first row with this description that has some of a value.
func (s *scene) rowOf(value func(Values) int64, description string) Row {
	s.Helper()
	for _, row := range s.blame().Rows {
		if value(row.Values) != 0 && s.describe(row.Key) == description {
			return row
		}
	}
	s.Fatalf("no row is %q", description)
	return Row{}
}
