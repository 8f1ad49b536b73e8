package timeline

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
	"gpublame/internal/run/source"
	"gpublame/internal/testkit/madeup"

	"gpublame/internal/testkit/harness"
)

const us = 1000

// scene makes a recording of one process with two threads, all on the legacy stream.
type scene struct {
	recording.Chunk
	launch, graph, sync event.StackID
	correlation         uint32

	file   bytes.Buffer
	writer *recording.Writer
	t      testing.TB
}

func newScene(t testing.TB, kernel string) *scene {
	run := madeup.New(1)
	step := func(line string, inner ...string) event.StackID {
		return run.Stack(append([]string{"train||/src/train.py|9", "step||/src/model.py|" + line}, inner...)...)
	}
	s := &scene{
		t: t, launch: step("44", "cudaLaunchKernel"), graph: step("45", "cudaGraphLaunch"),
		sync: step("63", madeup.Operators("nonzero")[0], "cudaStreamSynchronize"),
	}
	s.Catalog = run.Catalog
	s.Catalog.Kernels = []event.Kernel{{Name: kernel}}
	s.Events.Threads = []event.Thread{{ID: 1, Process: 1, Group: 1}, {ID: 2, Process: 1, Group: 1}}
	s.Events.Coverage = []event.CoverageChange{{Process: 1, Coverage: event.FullTiming}}
	var err error
	if s.writer, err = recording.NewWriter(&s.file); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *scene) call(op event.Op, stack event.StackID, thread event.ThreadID, start, end int64) *event.Call {
	s.Events.Calls = append(s.Events.Calls, event.Call{
		Op: op, Stack: stack, Thread: thread, Start: start * us, End: end * us, Context: 1, Device: 1, Stream: event.LegacyStream,
	})
	return &s.Events.Calls[len(s.Events.Calls)-1]
}

// submit launches a kernel, or with several pairs of start and end a graph.
func (s *scene) submit(at int64, times ...int64) {
	isGraph := len(times) > 2
	if isGraph {
		s.call(event.OpGraphLaunch, s.graph, 1, at, at+2).Handle = 7
	} else {
		s.call(event.OpKernel, s.launch, 1, at, at+2).Kernel = 1
	}
	s.correlation++
	s.Events.Notes = append(s.Events.Notes, event.Note{Time: (at + 1) * us, Thread: 1, Correlation: s.correlation})
	for i := 0; i < len(times); i += 2 {
		work := event.Work{Start: times[i] * us, End: times[i+1] * us, Process: 1, Correlation: s.correlation, Kernel: 1, Device: 1}
		if isGraph {
			work.Node = uint32(1 + i/2)
		}
		s.Events.Work = append(s.Events.Work, work)
	}
}

func (s *scene) wait(thread event.ThreadID, start, end int64) {
	s.call(event.OpStreamSync, s.sync, thread, start, end)
}

func (s *scene) endChunk(watermark int64) {
	s.Events.Watermark = watermark * us
	if err := s.writer.Write(&s.Chunk); err != nil {
		s.t.Fatal(err)
	}
	s.Chunk = recording.Chunk{}
}

func (s *scene) recording() []byte {
	s.endChunk(1 << 40)
	if err := s.writer.Close(); err != nil {
		s.t.Fatal(err)
	}
	return s.file.Bytes()
}

func write(out io.Writer, recording []byte) (Summary, error) {
	reader, err := source.Open(bytes.NewReader(recording))
	if err != nil {
		return Summary{}, err
	}
	return Write(out, reader, Options{})
}

func export(t *testing.T, recording []byte) (imported, Summary) {
	t.Helper()
	var out bytes.Buffer
	summary, err := write(&out, recording)
	if err != nil {
		t.Fatal(err)
	}
	return importTrace(t, out.Bytes()), summary
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// on lists the slices of the tracks whose names have a part, less the process.
func (i imported) on(part string) (lines []string) {
	for _, s := range i.slices {
		if strings.Contains(s.track, part) {
			lines = append(lines, strings.TrimPrefix(s.String(), "/train (process 1)/"))
		}
	}
	return lines
}

func TestArrowsLeadFromLaunchToWorkToWait(t *testing.T) {
	s := newScene(t, "gemm")
	s.submit(10, 20, 100)
	s.submit(12, 100, 300)
	s.wait(1, 30, 302)
	trace, _ := export(t, s.recording())
	wantLines(t, trace.on(""),
		"main (thread 1): cudaLaunchKernel 10000-12000",
		"main (thread 1): cudaLaunchKernel 12000-14000",
		"main (thread 1): cudaStreamSynchronize 30000-302000",
		"main (thread 1) waits: explicit wait at model.py:63 step 30000-302000",
		"main (thread 1) waits: resumes 302000-302000",
		"cuda:0 stream s0: gemm 20000-100000",
		"cuda:0 stream s0: gemm 100000-300000")
	wantLines(t, trace.arrows, "cudaLaunchKernel@10000 > gemm@20000", "cudaLaunchKernel@12000 > gemm@100000", "gemm@100000 > resumes@302000")

	wait := trace.slices[slices.IndexFunc(trace.slices, func(s *slice) bool { return strings.HasSuffix(s.track, "waits") })]
	want := map[string]string{
		"reason": "explicit", "site": "model.py:63 step", "operator": "aten::nonzero", "stack": "model.py:63 step < train.py:9 train",
		"waited_for": "gemm", "launched_at": "model.py:44 step",
	}
	if !maps.Equal(wait.notes, want) {
		t.Errorf("the wait's notes = %q, want %q", wait.notes, want)
	}
}

func TestOverlappingGraphNodesKeepTheirTimes(t *testing.T) {
	s := newScene(t, "gemm")
	s.submit(10, 20, 100, 50, 200, 100, 150)
	trace, _ := export(t, s.recording())
	wantLines(t, trace.on("stream"),
		"cuda:0 stream s0: gemm 20000-100000", "cuda:0 stream s0: gemm 50000-200000", "cuda:0 stream s0: gemm 100000-150000")
	wantLines(t, trace.arrows, "cudaGraphLaunch@10000 > gemm@20000", "cudaGraphLaunch@10000 > gemm@50000", "cudaGraphLaunch@10000 > gemm@100000")
}

func TestEachWaiterHasItsOwnArrowAndALateSyncNone(t *testing.T) {
	s := newScene(t, "gemm")
	s.submit(10, 20, 300)
	s.wait(1, 30, 302)
	s.wait(2, 40, 303)
	s.wait(1, 400, 402)
	trace, _ := export(t, s.recording())
	// Threads are observed in no particular order, so either may come first.
	first, second := "resumes@302000", "resumes@303000"
	if slices.Contains(trace.arrows, "gemm@20000 > "+second) {
		first, second = second, first
	}
	want := []string{"cudaLaunchKernel@10000 > gemm@20000", "gemm@20000 > " + first, "awaited@299999 > " + second}
	wantLines(t, slices.Sorted(slices.Values(trace.arrows)), slices.Sorted(slices.Values(want))...)
}

func TestWithoutGPUTimesCallsAndWaitsRemain(t *testing.T) {
	s := newScene(t, "ge\x1b\xffmm")
	s.Events.Coverage = nil
	s.call(event.OpKernel, s.launch, 1, 10, 12).Kernel = 1
	s.wait(1, 30, 302)
	trace, summary := export(t, s.recording())
	if summary.Calls != 2 || summary.Waits != 1 || summary.Untimed != 1 || len(trace.on("stream")) != 0 {
		t.Errorf("summary = %+v, with the GPU work %q; want 2 calls, 1 wait, and 1 piece of work that is not drawn", summary, trace.on("stream"))
	}
	if got, want := trace.slices[0].notes["kernel"], "ge\ufffd\ufffdmm"; got != want {
		t.Errorf("the launch names the kernel %q, want %q", got, want)
	}
}

// loop launches a kernel and waits for it, 1,000 times in each chunk.
func loop(t testing.TB, chunks int64) []byte {
	s := newScene(t, "gemm")
	for step := range 1000 * chunks {
		at := 100 * (step + 1)
		s.submit(at, at+10, at+50)
		s.wait(1, at+5, at+52)
		if step%1000 == 999 {
			s.endChunk(at + 99)
		}
	}
	return s.recording()
}

func TestATruncatedRecordingGivesATraceThatSaysSo(t *testing.T) {
	whole := loop(t, 2)
	trace, summary := export(t, whole[:len(whole)-1])
	if !summary.Truncated || len(trace.arrows) != 4000 {
		t.Errorf("summary = %+v with %d arrows; want it truncated, with 4,000", summary, len(trace.arrows))
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAWriteErrorIsReported(t *testing.T) {
	full := errors.New("the disk is full")
	if _, err := write(writerFunc(func([]byte) (int, error) { return 0, full }), loop(t, 5)); !errors.Is(err, full) {
		t.Errorf("Write = %v, want %v", err, full)
	}
}

func TestMemoryDoesNotGrowWithTheRun(t *testing.T) {
	harness.Slow(t)
	const every = 1 << 20
	var heaps []uint64
	written := 0
	measure := writerFunc(func(p []byte) (int, error) {
		if written += len(p); written/every > len(heaps) {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heaps = append(heaps, stats.HeapAlloc)
		}
		return len(p), nil
	})
	long := loop(t, 300)
	if _, err := write(measure, long); err != nil {
		t.Fatal(err)
	}
	// 4 bytes a step would add more.
	if len(heaps) < 8 || heaps[len(heaps)-1] > heaps[1]+500_000 {
		t.Errorf("the heap after each megabyte of output = %d, want at least 8 sizes that stay flat", heaps)
	}
}

func BenchmarkWrite(b *testing.B) {
	const chunks = 100
	run := loop(b, chunks)
	for b.Loop() {
		if _, err := write(io.Discard, run); err != nil {
			b.Fatal(err)
		}
	}
	// A step is two calls, a note and a piece of work.
	b.ReportMetric(4*1000*chunks*float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func TestStepsRangesAndSamplesAreDrawn(t *testing.T) {
	s := newScene(t, "gemm")
	s.Catalog.Stacks[s.launch-1].Ranges, s.Catalog.Stacks[s.sync-1].Ranges = []string{"train", "forward"}, []string{"train"}
	for at := int64(0); at < 30_000; at += 10_000 {
		s.submit(at+10, at+20, at+100)
		s.wait(1, at+30, at+102)
		for _, time := range []int64{at + 5000, at + 9000} {
			s.Events.Samples = append(s.Events.Samples, event.Sample{Time: time * us, Weight: 4000 * us, Thread: 1, Stack: s.graph, State: event.Running})
		}
	}
	var out bytes.Buffer
	if _, err := write(&out, s.recording()); err != nil {
		t.Fatal(err)
	}
	trace := importTrace(t, out.Bytes())
	wantLines(t, trace.on("steps"),
		"main (thread 1) steps: step 0 10000-10010000", "main (thread 1) steps: step 1 10010000-20010000", "main (thread 1) steps: step 2 20010000-20102000")
	wantLines(t, trace.on("ranges")[:2], "main (thread 1) ranges: train 10000-102000", "main (thread 1) ranges: forward 10000-12000")
	wantLines(t, trace.on("samples"), "main (thread 1) samples: model.py:45 step 1000000-29000000")
}

func TestEveryStepOfALongRunIsDrawn(t *testing.T) {
	harness.Slow(t)
	const steps = turnsInHand + 10
	s := newScene(t, "gemm")
	for at := int64(0); at < steps*200; at += 200 {
		s.submit(at+10, at+20, at+100)
		s.wait(1, at+30, at+102)
	}
	var out bytes.Buffer
	if _, err := write(&out, s.recording()); err != nil {
		t.Fatal(err)
	}
	drawn := importTrace(t, out.Bytes()).on("steps")
	if len(drawn) != steps || !slices.Contains(drawn, "main (thread 1) steps: step 1 210000-410000") {
		t.Errorf("%d steps are drawn, from %q, want %d", len(drawn), drawn[:min(len(drawn), 2)], steps)
	}
}
