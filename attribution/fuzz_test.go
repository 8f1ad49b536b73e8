package attribution_test

import (
	"io"
	"math"
	"math/rand/v2"
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// nonsense turns any bytes into events that a recording may hold. Few values for
// each field make events meet, and times come at all scales.
type nonsense struct {
	data []byte
	now  int64
}

const (
	latestTime      = 1 << 62
	nonsenseThreads = 4
	nonsenseIDs     = 3 // of stacks, kernels, devices and processes
)

func (n *nonsense) below(limit int) int {
	if len(n.data) == 0 {
		return 0
	}
	value := int(n.data[0]) % limit
	n.data = n.data[1:]
	return value
}

func (n *nonsense) length() int64 {
	return []int64{0, 1, us, 20 * us, 60 * us, ms, 10 * ms, 1000 * ms, latestTime / 4}[n.below(9)] * int64(1+n.below(4))
}

func (n *nonsense) after(time int64) int64 { return time + min(n.length(), latestTime-time) }

func (n *nonsense) time() int64 {
	switch n.below(8) {
	case 0:
		return n.length()
	case 1:
		return max(0, n.now-n.length())
	case 2:
		return n.after(n.now)
	case 3:
		n.now = min(n.now+int64(n.below(256))*20*us, latestTime)
	}
	return n.now
}

func (n *nonsense) thread() event.ThreadID   { return event.ThreadID(1 + n.below(nonsenseThreads)) }
func (n *nonsense) process() event.ProcessID { return event.ProcessID(1 + n.below(nonsenseIDs)) }
func (n *nonsense) id() uint32               { return uint32(n.below(nonsenseIDs + 1)) }

func (n *nonsense) addEvent(b *event.Batch) {
	time := n.time()
	switch n.below(12) {
	case 0:
		b.Notes = append(b.Notes, event.Note{Time: time, Thread: n.thread(), Correlation: n.id(), Kind: event.NoteKind(n.below(3))})
	case 1, 2:
		b.Work = append(b.Work, event.Work{
			Start: time, End: n.after(time), Bytes: math.MaxUint64 >> n.below(64), Process: n.process(), Correlation: n.id(),
			Kernel: event.KernelID(n.id()), Device: event.DeviceID(n.id()), Node: n.id(), Kind: event.WorkKind(n.below(8)),
		})
	case 3, 4:
		b.Samples = append(b.Samples, event.Sample{
			Time: time, Weight: n.length(), Thread: n.thread(), Stack: event.StackID(n.id()), State: event.State(n.below(4)),
			OnPeer: n.below(2) == 0, OnGIL: n.below(2) == 0, HoldsGIL: n.below(2) == 0, OnRequest: n.below(2) == 0,
		})
	case 5:
		switch n.below(5) {
		case 3:
			b.Boundaries = append(b.Boundaries, time)
		case 4:
			b.Deadline, b.Overdue = time, append(b.Overdue, b.Calls[len(b.Calls)/2:]...)
		case 0:
			b.Coverage = append(b.Coverage, event.CoverageChange{Time: time, Process: n.process(), Coverage: event.Coverage(n.below(5))})
		case 1:
			b.Exits = append(b.Exits, event.ThreadExit{Time: time, Thread: n.thread()})
		default:
			b.Window = append(b.Window, event.WindowChange{Time: time, Delta: []int64{1, -1, 2, math.MaxInt64, math.MinInt64}[n.below(5)]})
		}
	default:
		call := event.Call{
			Start: time, End: n.after(time), Op: event.Op(n.below(int(event.OpModule) + 1)), Status: event.Status(max(0, n.below(8)-4)),
			Context: uint64(n.id()), Stream: uint64(n.below(5)), Handle: uint64(n.id()), Other: uint64(n.below(5)), Bytes: uint64(n.length()),
			Thread: n.thread(), Stack: event.StackID(n.id()), Kernel: event.KernelID(n.id()), Device: event.DeviceID(n.id()), Flags: n.id(),
			From: event.Memory(n.below(3)), To: event.Memory(n.below(3)),
		}
		b.Calls, b.Notes = append(b.Calls, call), append(b.Notes, event.Note{Time: time, Thread: call.Thread, Correlation: n.id()})
	}
}

func nonsenseBatches(data []byte) []*event.Batch {
	n, first := &nonsense{data: data}, &event.Batch{}
	for id := range event.ThreadID(nonsenseThreads) {
		first.Threads = append(first.Threads, event.Thread{ID: id + 1, Process: n.process()})
	}
	batches := []*event.Batch{first}
	for len(n.data) > 0 {
		b := &event.Batch{Watermark: n.time()}
		if extreme := n.below(128); extreme >= 126 {
			b.Watermark = []int64{-latestTime, math.MaxInt64}[extreme-126]
		}
		for range n.below(32) {
			n.addEvent(b)
		}
		batches = append(batches, b)
	}
	return batches
}

func randomBytes(seed uint64) []byte {
	data, random := make([]byte, 4000), rand.New(rand.NewPCG(seed, 2))
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func FuzzNonsense(f *testing.F) {
	for seed := range uint64(300) {
		f.Add(randomBytes(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, policy := range []Policy{CriticalPath, Overlap} {
			checkBooks(t, blameOf(policy, nonsenseBatches(data)...))
		}
		catalog := workloadCatalog(nonsenseIDs)
		for _, step := range []string{"", "main"} {
			engine, batches := New(CriticalPath), nonsenseBatches(data)
			engine.FindLoops(catalog)
			batches[0].Step = step
			for _, batch := range batches {
				engine.Add(batch)
			}
			checkBooks(t, engine.Finish())
		}
	})
}

func TestNonsenseIsWhatARecordingMayHold(t *testing.T) {
	for seed := range uint64(10) {
		writer, err := recording.NewWriter(io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		catalog := event.Catalog{
			Stacks: make([]event.Stack, nonsenseIDs), Kernels: make([]event.Kernel, nonsenseIDs), Devices: make([]event.Device, nonsenseIDs),
		}
		for _, batch := range nonsenseBatches(randomBytes(seed)) {
			if err := writer.Write(&recording.Chunk{Catalog: catalog, Events: *batch}); err != nil {
				t.Fatal(err)
			}
			catalog = event.Catalog{}
		}
	}
}
