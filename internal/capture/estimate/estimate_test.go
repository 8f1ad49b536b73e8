package estimate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gpublame/attribution/event"
)

// machine plays one thread and a GPU whose clock starts elsewhere and gains 20 parts in a million.
type machine struct {
	batch event.Batch
	now   int64
	ends  map[uint64]int64 // by stream
	truth []event.Work
}

func newMachine() *machine {
	return &machine{now: millisecond, ends: map[uint64]int64{}, batch: event.Batch{Threads: []event.Thread{{ID: 1, Process: 1}}}}
}

func (m *machine) call(call event.Call, until int64) {
	call.Start, call.End, call.Thread, call.Context, call.Device = m.now, until, 1, 1, 1
	m.batch.Calls, m.now = append(m.batch.Calls, call), until+200
}

func (m *machine) launch(stream uint64, kernel event.KernelID, length int64, measured bool) {
	call, issued, ahead := event.Call{Op: event.OpKernel, Stream: stream, Kernel: kernel, Flags: event.EstimatedCall}, m.now, m.ends[stream]+backToBack
	var begin int64
	if measured {
		issued += microsecond
		begin = max(issued+launchLatency, m.ends[stream]+beforeEvent)
		ahead = begin + afterEvent
	}
	returned := issued + submitTime
	start := max(returned+launchLatency, ahead)
	m.ends[stream], m.truth = start+length, append(m.truth, event.Work{Start: start, End: start + length, Kernel: kernel})
	if measured {
		call.Flags |= event.MeasuredCall
		m.ends[stream] += beforeEvent
		m.batch.Measurements = append(m.batch.Measurements, event.Measurement{
			CallStart: m.now, Issued: issued, Returned: returned, Seen: m.ends[stream] + millisecond,
			Begin: begin + begin/50_000 - 1e12, Length: m.ends[stream] - begin, Clock: 1, Process: 1, Thread: 1,
		})
		returned += microsecond
	}
	m.call(call, returned)
}

func (m *machine) sync(stream uint64) {
	m.call(event.Call{Op: event.OpStreamSync, Stream: stream}, max(m.now+microsecond, m.ends[stream]+usualWake))
}

func (m *machine) finish() *event.Batch {
	batch := m.batch
	batch.Coverage, batch.Watermark = []event.CoverageChange{{Time: m.now, Process: 1, Coverage: event.Ended}}, m.now
	New().Add(&batch)
	return &batch
}

func (m *machine) wantTruth(t *testing.T, within int64) {
	t.Helper()
	got := m.finish().Work
	if len(got) != len(m.truth) {
		t.Fatalf("got %d records, want %d", len(got), len(m.truth))
	}
	for i, want := range m.truth {
		if off := max(got[i].Start-want.Start, want.Start-got[i].Start, got[i].End-want.End, want.End-got[i].End); off > within {
			t.Fatalf("launch %d ran from %d to %d, want from %d to %d", i, got[i].Start, got[i].End, want.Start, want.End)
		}
	}
}

const s1, s2 = 10, 20

func TestAFewMeasurementsGiveTheWholeTimeline(t *testing.T) {
	for name, hostTime := range map[string]int64{"queued": 0, "starved": 150 * microsecond, "both": 40 * microsecond} {
		t.Run(name, func(t *testing.T) {
			m, random := newMachine(), rand.New(rand.NewPCG(1, 2))
			for step := range 300 {
				for kernel, length := range []int64{2, 100, 5, 5, 60, 1} {
					m.launch(s1, event.KernelID(kernel+1), length*microsecond, step == 0 || random.IntN(30) == 0)
					m.now += hostTime
				}
				m.sync(s1)
			}
			m.wantTruth(t, 3*microsecond)
		})
	}
}

func TestASyncShowsThatWorkTookLongerOrShorterThanItsLike(t *testing.T) {
	m := newMachine()
	for i, length := range []int64{100, 5000, 100, 20} {
		m.launch(s1, 1, length*microsecond, i == 0)
		m.sync(s1)
	}
	m.wantTruth(t, 2*microsecond)
}

func TestASlowSyncOnAnIdleGPUDoesNotStretchTheWorkBeforeIt(t *testing.T) {
	m := newMachine()
	for step := range 5 {
		m.launch(s1, 1, 100*microsecond, step == 0)
		m.now += 50 * millisecond
		m.call(event.Call{Op: event.OpStreamSync, Stream: s1}, m.now+40*microsecond)
	}
	m.wantTruth(t, 3*microsecond)
}

// As a list of neighbours that is built anew only in some steps.
func TestTimeThatIsMissingGoesToTheKernelThatVaries(t *testing.T) {
	for _, oneIn := range []int{2, 4, 10} {
		m, random := newMachine(), rand.New(rand.NewPCG(1, 2))
		for step := range 4000 {
			lengths := []int64{100, 5, 200, 30}
			if random.IntN(oneIn) == 0 {
				lengths[1] = 400
			}
			for kernel, length := range lengths {
				m.launch(s1, event.KernelID(kernel+1), length*microsecond, step < 3 || random.IntN(30) == 0)
			}
			if step%100 == 99 {
				m.sync(s1)
			}
		}
		got, want := timeByKernel(m.finish().Work), timeByKernel(m.truth)
		for kernel, time := range want {
			if share := float64(got[kernel]) / float64(time); share < 0.85 || share > 1.15 {
				t.Errorf("with a long turn in %d, kernel %d has %.2f of its time", oneIn, kernel, share)
			}
		}
	}
}

func timeByKernel(all []event.Work) map[event.KernelID]int64 {
	times := map[event.KernelID]int64{}
	for _, w := range all {
		times[w.Kernel] += w.End - w.Start
	}
	return times
}

func TestWorkThatWasNeverMeasuredTakesTheUnexplainedTime(t *testing.T) {
	m := newMachine()
	m.launch(s1, 1, millisecond, true)
	m.launch(s1, 2, 7*millisecond, false)
	m.launch(s1, 1, millisecond, false)
	m.sync(s1)
	m.wantTruth(t, 2*microsecond)
}

func TestWorkWaitsForEventsAndForTheLegacyStream(t *testing.T) {
	m := newMachine()
	m.call(event.Call{Op: event.OpStreamCreate, Other: s1}, m.now+1)
	m.call(event.Call{Op: event.OpStreamCreate, Other: s2, Flags: event.NonBlockingStream}, m.now+1)
	m.launch(event.LegacyStream, 1, millisecond, true)
	m.ends[s1] = m.ends[event.LegacyStream]
	m.launch(s1, 1, millisecond, false)
	m.launch(s2, 1, millisecond, false)
	m.call(event.Call{Op: event.OpEventRecord, Stream: s1, Handle: 7}, m.now+1)
	m.call(event.Call{Op: event.OpEventWait, Stream: s2, Handle: 7}, m.now+1)
	m.ends[s2] = m.ends[s1]
	m.launch(s2, 1, millisecond, false)
	m.now += 10 * millisecond
	m.sync(s2)
	m.wantTruth(t, 3*microsecond)
}

func TestAStreamKeepsItsFlagsThoughItsAddressWasFreedDuringItsMaking(t *testing.T) {
	m := newMachine()
	m.batch.Threads = append(m.batch.Threads, event.Thread{ID: 2, Process: 1})
	m.launch(event.LegacyStream, 1, millisecond, true)
	destroy := event.Call{Op: event.OpStreamDestroy, Stream: s1, Thread: 2, Context: 1, Start: m.now + 1, End: m.now + 2}
	m.call(event.Call{Op: event.OpStreamCreate, Other: s1}, m.now+microsecond)
	m.batch.Calls = append(m.batch.Calls, destroy)
	m.ends[s1] = m.ends[event.LegacyStream]
	m.launch(s1, 1, millisecond, false)
	m.now += 10 * millisecond
	m.sync(s1)
	m.wantTruth(t, 3*microsecond)
}

func TestCapturedLaunchesMakeNoWork(t *testing.T) {
	m := newMachine()
	m.launch(s1, 1, millisecond, true)
	m.call(event.Call{Op: event.OpCaptureBegin, Stream: s1}, m.now+1)
	m.call(event.Call{Op: event.OpKernel, Stream: s1, Flags: event.EstimatedCall}, m.now+1)
	m.call(event.Call{Op: event.OpCaptureEnd, Stream: s1}, m.now+1)
	m.launch(s1, 1, millisecond, false)
	m.sync(s1)
	m.wantTruth(t, 2*microsecond)
}

func TestTheWatermarkWaitsForAMeasurementAndThenGoesOn(t *testing.T) {
	m, e := newMachine(), New()
	m.launch(s1, 1, millisecond, true)
	late, first := event.Batch{Measurements: m.batch.Measurements, Watermark: 2e9}, m.batch
	first.Measurements, first.Watermark = nil, 1e9
	if e.Add(&first); first.Watermark != millisecond || len(first.Work) != 0 {
		t.Errorf("got the watermark %d and %v, want the launch's start and no work", first.Watermark, first.Work)
	}
	if e.Add(&late); late.Watermark != 2e9 || len(late.Work) != 1 || len(late.Notes) != 1 {
		t.Errorf("got the watermark %d, %v and %v, want one record with its note", late.Watermark, late.Work, late.Notes)
	}
}

func TestWorkBehindAWaitThatNeverEndsHasNoTimes(t *testing.T) {
	for op, status := range map[event.Op]event.Status{event.OpStreamSync: event.Unfinished, event.OpStreamPoll: event.NotReady} {
		m := newMachine()
		m.launch(s1, 1, millisecond, true)
		m.sync(s1)
		m.launch(s1, 1, millisecond, false)
		m.call(event.Call{Op: op, Stream: s1, Status: status}, 60e9)
		if got := m.finish().Work; len(got) != 2 || !got[0].IsTimed() || got[1].IsTimed() {
			t.Errorf("behind a call with status %d: got %+v, want times for the first launch alone", status, got)
		}
	}
}

func TestASlowLaunchBehindADeepQueueFoundItFull(t *testing.T) {
	for ahead, want := range map[int]bool{100: false, 1000: true} {
		m := newMachine()
		m.launch(s1, 1, 50*millisecond, true)
		for range ahead {
			m.launch(s1, 2, microsecond, false)
		}
		m.call(event.Call{Op: event.OpKernel, Stream: s1, Kernel: 2, Flags: event.EstimatedCall}, 52*millisecond)
		if got := slices.ContainsFunc(m.finish().Notes, func(n event.Note) bool { return n.Kind == event.NoteQueueFull }); got != want {
			t.Errorf("behind %d launches the queue was full: %v, want %v", ahead, got, want)
		}
	}
}
