package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gpublame/attribution/event"
)

// fatal is what testing.TB and rapid.T have in common.
type fatal interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fatal, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func write(t fatal, chunks ...*Chunk) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file)
	must(t, err)
	for _, chunk := range chunks {
		must(t, w.Write(chunk))
	}
	must(t, w.Close())
	return file.Bytes()
}

// read returns the chunks of a file, and the error that ended them.
func read(file []byte) ([]*Chunk, error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return readChunks(r)
}

func readChunks(r *Reader) (chunks []*Chunk, err error) {
	for err == nil {
		var chunk *Chunk
		if chunk, err = r.Next(); err == nil {
			kept := *chunk
			e := &kept.Events
			e.Threads, e.Calls, e.Notes, e.Work = slices.Clone(e.Threads), slices.Clone(e.Calls), slices.Clone(e.Notes), slices.Clone(e.Work)
			e.Samples, e.Coverage, e.Exits = slices.Clone(e.Samples), slices.Clone(e.Coverage), slices.Clone(e.Exits)
			e.Boundaries, e.Overdue = slices.Clone(e.Boundaries), slices.Clone(e.Overdue)
			chunks = append(chunks, &kept)
		}
	}
	return chunks, err
}

// show prints a value so that an empty slice and a nil one look the same.
func show(t fatal, value any) string {
	text, err := json.Marshal(value)
	must(t, err)
	return strings.ReplaceAll(string(text), "[]", "null")
}

func wantChunks(t fatal, got, want []*Chunk) {
	t.Helper()
	if got, want := show(t, got), show(t, want); got != want {
		t.Fatalf("chunks:\n got %s\nwant %s", got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error = %v, want one with %q", err, part)
	}
}

// version1 is what testdata/version1.rec holds: every field of that version,
// set to something other than zero. Neither it nor the file may ever change.
func version1() []*Chunk {
	return []*Chunk{
		{Run: &event.Run{Program: "app", StartUnixNs: 1_700_000_000e9, Start: 1000}},
		{
			Catalog: event.Catalog{
				Modules: []event.Module{{Path: "/bin/app", BuildID: "c0ffee"}},
				Locations: []event.Location{
					{Module: 1, Address: 0x1234, Lines: []event.Line{
						{Function: "step", SystemName: "_Z4stepv", File: "step.h", Line: 7},
						{Function: "main", File: "app.cu", Line: 42},
					}},
					{Lines: []event.Line{{Function: "cudaMemcpy"}}},
				},
				Stacks:  []event.Stack{{Locations: []event.LocationID{2, 1}}, {Locations: []event.LocationID{1}, Truncated: true}},
				Kernels: []event.Kernel{{Name: "heavy", SystemName: "_Z5heavyd"}},
				Groups:  []event.Group{{Process: "app", Thread: "worker", Rank: "r3"}},
				Devices: []event.Device{{Label: "cuda:0", Name: "Test GPU", UUID: "GPU-1"}},
			},
			Events: event.Batch{
				Threads: []event.Thread{{ID: 1, Process: 3, Group: 1}, {ID: 2, Process: 4}},
				Calls: []event.Call{
					{
						Start: 2000, End: 2500, Context: 0x7f00_0000_1000, Stream: event.PerThreadStream, Handle: math.MaxUint64,
						Other: 9, Bytes: 4096, Thread: 1, Stack: 2, Kernel: 1, Flags: math.MaxUint32,
						Op: event.OpCopy, Status: event.Failed, From: event.PinnedMemory, To: event.PageableMemory,
					},
					{Start: 1500, End: 1500, Thread: 2, Device: 1, Op: event.OpModule, Status: event.Unfinished},
				},
				Notes: []event.Note{{Time: 2100, Thread: 1, Correlation: 77, Kind: event.NoteModuleLoad}},
				Work: []event.Work{
					{Start: 2200, End: 2400, Bytes: 4096, Process: 3, Correlation: 77, Device: 1, Node: 5, Kind: event.CopyDtoH},
					{Process: 4, Correlation: 76, Kernel: 1},
				},
				Samples:   []event.Sample{{Time: 2600, Weight: 400, Thread: 2, Stack: 1, State: event.Blocked, OnPeer: true}},
				Coverage:  []event.CoverageChange{{Time: 1100, Process: 3, Coverage: event.PartialTiming}},
				Exits:     []event.ThreadExit{{Time: 2700, Thread: 2}},
				Watermark: 3000,
			},
		},
		{},
		{
			Events: event.Batch{Watermark: math.MaxInt64},
			Run: &event.Run{
				Program: "app", StartUnixNs: 1_700_000_000e9, Start: 1000, End: 9000, Simulated: true, UsedCUDA: true, CostNs: 12,
				Losses: []event.Loss{{Count: 2, Detail: "records lost"}}, Notices: event.Notices{{Text: "One."}, {Text: "Two."}},
			},
		},
	}
}

// version2 is the same for testdata/version2.rec, with the fields that it added.
func version2() []*Chunk {
	chunks := version1()
	events := &chunks[1].Events
	events.Boundaries, events.Deadline, events.Overdue, events.Samples[0].OnRequest = []int64{2800, 2900}, 2800, events.Calls[1:], true
	return chunks
}

// version3 is the same for testdata/version3.rec.
func version3() []*Chunk {
	chunks := version2()
	events, run := &chunks[1].Events, chunks[3].Run
	chunks[1].Catalog.Devices[0].SMs = 132
	events.SamplePeriod, events.Step, events.FirstStep = 500, "train", 3
	events.Samples[0].Ran, events.Samples[0].Wakes, events.Samples[0].InCall = 5, 2, true
	events.Calls[0].Cost, events.Work[0].Pageable, events.Work[0].Blocks, events.Samples[0].Spins = 7, true, 64, true
	events.Measurements = []event.Measurement{{CallStart: 1100, Issued: 1110, Returned: 1150, Seen: 2000, Begin: 40, Length: 300, Clock: 1, Process: 1, Thread: 1}}
	run.Settings, run.JobSize, run.Losses[0].Kind = event.SyncsSleep, 8, event.FoldedStacks
	run.Notices[0].Kind, run.Notices[0].Length = event.EstimatedTimes, 5
	return chunks
}

// version4 is the same for testdata/version4.rec.
func version4() []*Chunk {
	chunks := version3()
	chunks[1].Catalog.Places = []event.Place{{File: "/src/app.cu", Line: 12, Loop: 9, Branch: 11}}
	return chunks
}

// version5 is the same for testdata/version5.rec.
func version5() []*Chunk {
	chunks := version4()
	chunks[1].Events.Samples[0].ListenerAway = true
	return chunks
}

func TestFilesOfEveryVersionStillRead(t *testing.T) {
	for name, want := range map[string][]*Chunk{"version1": version1(), "version2": version2(), "version3": version3(), "version4": version4(), "version5": version5()} {
		file, err := os.ReadFile("testdata/" + name + ".rec")
		must(t, err)
		if !IsRecording(file[:PrefixSize]) {
			t.Errorf("%s: IsRecording = false", name)
		}
		got, err := read(file)
		if !errors.Is(err, io.EOF) {
			t.Errorf("%s: error = %v, want io.EOF", name, err)
		}
		wantChunks(t, got, want)
	}
}

// The chunks are made by reflection, so a field with no column fails this test.
func TestEveryFieldHasAColumn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := []chunkRow{{Chunk: rapid.Make[Chunk]().Draw(t, "chunk")}}
		if run := row[0].Run; run != nil {
			row[0].runs, row[0].Run = []event.Run{*run}, nil
		}
		var encoder codec
		chunkTable().encode(&encoder, row)
		decoder, got := codec{data: encoder.data}, make([]chunkRow, 1)
		chunkTable().decode(&decoder, got)
		must(t, errors.Join(encoder.err, decoder.err))
		wantChunks(t, []*Chunk{&got[0].Chunk}, []*Chunk{&row[0].Chunk})
		if got, want := show(t, got[0].runs), show(t, row[0].runs); got != want || len(decoder.data) > 0 {
			t.Fatalf("run = %s with %d bytes left, want %s", got, len(decoder.data), want)
		}
	})
}

func TestChunksComeBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := version1()[:2]
		program := newBusyProgram(rapid.Uint64().Draw(t, "seed"), 2, 2, 1)
		for _, calls := range rapid.SliceOfN(rapid.IntRange(0, 50), 0, 2*flushChunks).Draw(t, "calls") {
			chunk := program.next(calls)
			chunk.Events.Watermark = rapid.Int64Min(-maxTime).Draw(t, "watermark")
			if rapid.Bool().Draw(t, "names") {
				chunk.Catalog = version1()[1].Catalog
				chunk.Catalog.Kernels[0].Name = rapid.String().Draw(t, "kernel")
			}
			want = append(want, chunk)
		}
		got, err := read(write(t, want...))
		if !errors.Is(err, io.EOF) {
			t.Fatalf("error = %v, want io.EOF", err)
		}
		wantChunks(t, got, want)
	})
}

func TestKilledWriterLosesOnlyItsLastMoments(t *testing.T) {
	for _, test := range []struct {
		name                   string
		chunks, calls, atLeast int
		step                   int64
	}{
		{"busy", 20, 5000, 15, 0},
		{"slow", 100, 1, 97, 100e6},
		{"stuck watermark", 1000, 1, 1000 - flushChunks, 0},
	} {
		var file bytes.Buffer
		w, err := NewWriter(&file)
		must(t, err)
		program := newBusyProgram(1, 1, 10, 10)
		must(t, w.Write(program.names()))
		for i := range test.chunks {
			chunk := program.next(test.calls)
			chunk.Events.Watermark = int64(i) * test.step
			must(t, w.Write(chunk))
		}
		got, err := read(file.Bytes())
		if !errors.Is(err, ErrTruncated) || len(got) < test.atLeast {
			t.Errorf("%s: %d chunks and %v, want at least %d and ErrTruncated", test.name, len(got), err, test.atLeast)
		}
	}
}

type fullDisk struct{ room int }

var errDiskFull = errors.New("disk full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errDiskFull
	}
	return len(p), nil
}

func TestWriteErrorsAreNeverLost(t *testing.T) {
	for room := range len(write(t, version1()...)) {
		w, err := NewWriter(&fullDisk{room})
		if err == nil {
			for _, chunk := range version1() {
				_ = w.Write(chunk) // Close must still tell
			}
			err = w.Close()
		}
		if !errors.Is(err, errDiskFull) {
			t.Fatalf("with room for %d bytes, error = %v, want %v", room, err, errDiskFull)
		}
	}
}

func TestReleasedLightRecordingsGetTheirSamplePeriod(t *testing.T) {
	for light, want := range map[bool]int64{false: 0, true: 11_900_000} {
		chunk := &Chunk{Run: &event.Run{Light: light}}
		if upgrade(chunk, 2); chunk.Events.SamplePeriod != want {
			t.Errorf("light = %v: the period is %d, want %d", light, chunk.Events.SamplePeriod, want)
		}
	}
}
