package collect_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/capture/collect"
	"gpublame/internal/capture/shared"
	"gpublame/internal/diagnosis"
	"gpublame/internal/recording"
	"gpublame/internal/run/analysis"
	"gpublame/internal/testkit/fixture"
	"gpublame/internal/testkit/harness"
	"gpublame/pprofout"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// image is what a process has in its shared memory. Each record is a pointer to
// its fixed part, and the bytes that follow that.
type image struct {
	Status  shared.Status
	Python  [24]uint64
	Device  shared.Device
	Module  shared.Module
	Slots   [2]shared.ThreadSlot
	Links   [2]uint32
	Records [2][]record
}

type record struct {
	Fixed any
	Tail  []byte
}

func recordOf[Fixed any](kind uint16, fixed Fixed, tail []byte) record {
	header := (*shared.Header)(unsafe.Pointer(&fixed))
	tail = append(tail, make([]byte, -len(tail)&7)...)
	*header = shared.Header{Kind: kind, Size: uint16(int(unsafe.Sizeof(fixed)) + len(tail))}
	return record{&fixed, tail}
}

// soundImage launches a kernel and waits for it, from a time on.
func soundImage(began int64, library string, number func(string) shared.Callee) *image {
	const bias, stack, tid = 0x7f0000000000, 0x7ffd0000, 1 << 30
	site := func(function string) shared.Site { return shared.Site{Stack: 2, Callee: number(function)} }
	call := func(function string, start, end int64) record {
		return recordOf(shared.RecordCall, shared.CallRecord{Site: site(function), Start: began + start, End: began + end, Operands: shared.Operands{Handle: 7}}, nil)
	}
	kernel := recordOf(shared.RecordName, shared.NameRecord{Key: 7, Length: 9}, []byte("_Z5heavyv"))
	addresses, _ := binary.Append(nil, binary.NativeEndian, []uint64{bias + 0x210, bias + 0x330})
	m := &image{
		Status: shared.Status{Timing: shared.TimingOn, Timing_start: began, Gpu_watermark: began + 900, Uses_cuda: 1, Thread_count: 2, Module_count: 1, Device_count: 1},
		Module: shared.Module{Start: bias, End: bias + 1<<20, Bias: bias},
		Slots: [2]shared.ThreadSlot{
			{State: shared.SlotLive, First_chunk: 1, Tid: tid, Uses_cuda: 1, Call_start: began + 800, Site: site("cuCtxSynchronize")},
			{State: shared.SlotExited, First_chunk: 2, Tid: tid + 1},
		},
		Records: [2][]record{{
			recordOf(shared.RecordContext, shared.ContextRecord{Context: 1}, nil),
			recordOf(shared.RecordRaw, shared.RawRecord{Offset: stack % shared.MirrorSize}, slices.Repeat(addresses, 2)),
			recordOf(shared.RecordStack, shared.StackRecord{Stack: 2, Frames: 2, End: shared.StackRaw, Rest: shared.Registers{Pc: bias + 0x220, Sp: stack}, Bytes: 32}, addresses),
			recordOf(shared.RecordMark, shared.MarkRecord{Time: began + 10, Kind: shared.MarkStart, Length: 4, Site: shared.Site{Stack: 2}}, []byte("step")),
			recordOf(shared.RecordPython, shared.RawRecord{Offset: 0x104}, make([]byte, 8)),
			kernel, call("cuLaunchKernel", 100, 200), call("cuCtxSynchronize", 300, 600),
			recordOf(shared.RecordSample, shared.SampleRecord{Site: shared.Site{Stack: 2}, Time: began + 700, Weight: 50}, nil),
		}, {
			kernel,
			recordOf(shared.RecordNote, shared.NoteRecord{Tid: tid, Correlation: 1, Start: began + 150, End: began + 160}, nil),
			recordOf(shared.RecordWork, shared.WorkRecord{Correlation: 1, Start: began + 250, End: began + 550, Detail: 7}, nil),
		}},
	}
	copy(m.Module.Path[:], library)
	return m
}

func (m *image) writeTo(layout *shared.Layout) {
	layout.Status, layout.Devices[0], layout.Modules[0] = m.Status, m.Device, m.Module
	copy(layout.Python[:], m.Python[:])
	for i, records := range m.Records {
		var data []byte
		for _, r := range records {
			if fixed := reflect.ValueOf(r.Fixed); fixed.IsValid() {
				data = append(append(data, unsafe.Slice((*byte)(fixed.UnsafePointer()), fixed.Elem().Type().Size())...), r.Tail...)
			}
		}
		layout.Threads[i] = m.Slots[i]
		layout.Chunks[i].Used, layout.Chunks[i].Next = uint32(copy(layout.Chunks[i].Data[:], data)), m.Links[i]
	}
}

// send does what the library does, for a process that then ends.
func send(t *testing.T, collector *collect.Collector, fill func(*shared.Layout)) {
	var name string
	for _, setting := range collector.Env() {
		if value, found := strings.CutPrefix(setting, "GPUBLAME_SOCKET="); found {
			name = "@" + value
		}
	}
	const size = int(unsafe.Sizeof(shared.Layout{}))
	memory, errMemory := unix.MemfdCreate("test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	socket, errSocket := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	errSize := unix.Ftruncate(memory, int64(size))
	_, errSeal := unix.FcntlInt(uintptr(memory), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK)
	mapping, err := unix.Mmap(memory, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
	if err := errors.Join(errMemory, errSocket, errSize, errSeal, err); err != nil {
		t.Fatal(err)
	}
	fill((*shared.Layout)(unsafe.Pointer(&mapping[0])))
	if err := errors.Join(unix.Munmap(mapping), unix.Connect(socket, &unix.SockaddrUnix{Name: name}),
		unix.Sendmsg(socket, []byte{0}, unix.UnixRights(memory), nil, 0), unix.Close(socket), unix.Close(memory)); err != nil {
		t.Fatal(err)
	}
}

// FuzzSharedMemory checks that whatever a process leaves in its memory gives a
// whole recording, and a profile that can be reported. Ring is more bytes for a ring.
func FuzzSharedMemory(f *testing.F) {
	config := collect.Config{Tables: wrappers.Tables(), List: skiplist.Builtin(), Library: "libgpublame.so"}
	library, functions := fixture.Build(f, "gcc", fixture.Small+"../../symbols/unwind/testdata/rules.s"), wrappers.Numbered(config.Tables)
	number := func(name string) shared.Callee {
		return shared.Callee{Function: uint16(1 + slices.IndexFunc(functions, func(f wrappers.Function) bool { return f.Name == name }))}
	}
	f.Add([]byte(nil), []byte(nil))
	for seed := range uint64(12) {
		f.Add(harness.RandomEdits(seed, 4*int(seed)), harness.RandomEdits(seed, 2))
	}
	f.Fuzz(func(t *testing.T, edits, ring []byte) {
		collector, err := collect.Listen(config)
		if err != nil {
			t.Fatal(err)
		}
		defer collector.Close()
		run := event.Run{Start: shared.Now()}
		m := soundImage(run.Start, library, number)
		harness.Spoil(m, edits, "", func() bool { return m.Status.Program == shared.Status{}.Program })
		m.Records[0] = append(m.Records[0], record{new(struct{}), ring})
		send(t, collector, m.writeTo)

		var file bytes.Buffer
		writer, err := recording.NewWriter(&file)
		if err != nil {
			t.Fatal(err)
		}
		stop := make(chan struct{})
		close(stop)
		collector.Run(0, stop, func(chunk *recording.Chunk) { _ = writer.Write(chunk) }, &run)
		run.End = shared.Now()
		if err := errors.Join(writer.Write(&recording.Chunk{Run: &run}), writer.Close()); err != nil {
			t.Fatal(err)
		}
		replayed, err := analysis.Replay(&file, attribution.CriticalPath)
		if err != nil {
			t.Fatal(err)
		}
		diagnosis.Analyze(replayed, diagnosis.Options{})
		profile := pprofout.Encode(replayed)
		err = errors.Join(profile.CheckValid(), profile.Write(io.Discard))
		if err != nil {
			t.Fatal(err)
		}
		p := harness.Profile{Profile: profile}
		if wait, cause := p.Sum("wait", ""), p.Sum("wait_cause", ""); wait != cause || wait < 0 {
			t.Errorf("wait adds up to %d, and wait_cause to %d", wait, cause)
		}
		if len(edits)+len(ring) == 0 && p.Sum("gpu_time", "cuLaunchKernel heavy range=step") != 300 {
			t.Errorf("the sound memory was not understood, so spoiling it proves little:\n%v", profile)
		}
	})
}
