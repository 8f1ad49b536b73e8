package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
	"gpublame/pprofout"
)

// fileOf wraps any bytes as the one, undamaged block of a recording.
func fileOf(block []byte) []byte {
	compressed := zstd.EncodeTo(nil, block)
	header, end := blockHeader(0, uint32(len(compressed))), blockHeader(1, 0)
	return slices.Concat([]byte(magic+"\x01\x00\x00\x00"), header[:], compressed, end[:])
}

// unchecked encodes chunks that a Writer might refuse.
func unchecked(chunks ...*Chunk) []byte {
	var encoder codec
	for _, chunk := range chunks {
		row := []chunkRow{{Chunk: *chunk}}
		if chunk.Run != nil {
			row[0].runs = []event.Run{*chunk.Run}
		}
		chunkTable().encode(&encoder, row)
	}
	return encoder.data
}

func numbers(values ...uint64) (data []byte) {
	for _, v := range values {
		data = binary.AppendUvarint(data, v)
	}
	return data
}

func TestTruncatedFileIsReadUpToTheBreak(t *testing.T) {
	file := write(t, version1()...)
	var counts []int
	for size := 1; size < len(file); size++ {
		got, err := read(file[:size])
		if !errors.Is(err, ErrTruncated) {
			t.Fatalf("cut at %d: error = %v, want ErrTruncated", size, err)
		}
		wantChunks(t, got, version1()[:len(got)])
		counts = append(counts, len(got))
	}
	if got, want := slices.Compact(counts), []int{0, 1, 4}; !slices.Equal(got, want) {
		t.Errorf("chunks read at the cuts = %v, want %v", got, want)
	}
}

func TestFlippedBitNeverChangesTheContent(t *testing.T) {
	file := write(t, version1()...)
	for bit := range 8 * len(file) {
		damaged := slices.Clone(file)
		damaged[bit/8] ^= 1 << (bit % 8)
		got, err := read(damaged)
		wantChunks(t, got, version1()[:len(got)])
		if errors.Is(err, ErrTruncated) || errors.Is(err, io.EOF) && len(got) != len(version1()) {
			t.Fatalf("bit %d: %d chunks and %v, want an error that names the damage", bit, len(got), err)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	const stacks, kernels, calls, watermark = 4, 5, 9, 15 // columns of a chunk
	good := write(t, version1()...)
	firstBlockEnd := fileHeaderSize + blockHeaderSize + int(binary.LittleEndian.Uint32(good[fileHeaderSize:]))
	deepStacks := append(numbers(stacks, 1<<15, 1), bytes.Repeat(numbers(maxStackDepth), 1<<15)...)
	for _, test := range []struct {
		want string
		file []byte
	}{
		{"the file is empty", nil},
		{"not a gpublame recording", []byte("hi")},
		{"not a gpublame recording", []byte("\x1f\x8b a profile, perhaps")},
		{"has format 6, and this gpublame reads up to 5", []byte(magic + "\x06\x00\x00\x00")},
		{"data follows its end", slices.Concat(good, good)},
		{"block 1 has a bad header", slices.Concat(good[:fileHeaderSize], good[firstBlockEnd:])},
		{"unexpected column 99", fileOf(numbers(99))},
		{"unexpected column 15", fileOf(numbers(watermark, 0, watermark, 0, 0))},
		{"a number is cut off", fileOf(numbers(calls, 2, 1, 0))},
		{"too large for its field", fileOf(numbers(calls, 1, 12, zigzag(256), 0, 0))},
		{"a name is cut off", fileOf(numbers(kernels, 1, 1, 100))},
		{"calls in one chunk, above the limit", fileOf(numbers(calls, math.MaxUint64))},
		{"bytes in a name, above the limit", fileOf(numbers(kernels, 1, 1, 1<<40))},
		{"names and stacks are above the limit", fileOf(deepStacks)},
		{"block 1: decompressed size exceeds", fileOf(make([]byte, maxBlockSize+1))},
	} {
		_, err := read(test.file)
		wantError(t, err, test.want)
	}
}

func TestInvalidChunksAreNeitherWrittenNorRead(t *testing.T) {
	type batch = event.Batch
	events := func(spoil func(*batch)) func(*Chunk) { return func(c *Chunk) { spoil(&c.Events) } }
	for want, spoil := range map[string]func(*Chunk){
		"run 1: the end is 1":                  func(c *Chunk) { c.Run = &event.Run{Start: 2, End: 1} },
		"location 1: the module is 2":          func(c *Chunk) { c.Catalog.Locations[0].Module = 2 },
		"location 2: the number of lines is 0": func(c *Chunk) { c.Catalog.Locations[1].Lines = nil },
		"stack 1: a location is 0":             func(c *Chunk) { c.Catalog.Stacks[0].Locations[0] = 0 },
		"stack 2: a location is 3":             func(c *Chunk) { c.Catalog.Stacks[1].Locations[0] = 3 },
		"thread 2: the id is 3":                events(func(b *batch) { b.Threads[1].ID = 3 }),
		"thread 1: the process is 0":           events(func(b *batch) { b.Threads[0].Process = 0 }),
		"thread 1: the group is 2":             events(func(b *batch) { b.Threads[0].Group = 2 }),
		"call 1: the end is 1999":              events(func(b *batch) { b.Calls[0].End = 1999 }),
		"call 1: the start is -1":              events(func(b *batch) { b.Calls[0].Start = -1 }),
		"call 1: the thread is 3":              events(func(b *batch) { b.Calls[0].Thread = 3 }),
		"call 1: the stack is 3":               events(func(b *batch) { b.Calls[0].Stack = 3 }),
		"call 1: the kernel is 2":              events(func(b *batch) { b.Calls[0].Kernel = 2 }),
		"call 1: the device is 2":              events(func(b *batch) { b.Calls[0].Device = 2 }),
		"call 1: the operation 200":            events(func(b *batch) { b.Calls[0].Op = 200 }),
		"call 1: the status is 200":            events(func(b *batch) { b.Calls[0].Status = 200 }),
		"call 1: the kind of memory is 200":    events(func(b *batch) { b.Calls[0].From = 200 }),
		"note 1: the thread is 0":              events(func(b *batch) { b.Notes[0].Thread = 0 }),
		"note 1: the kind is 200":              events(func(b *batch) { b.Notes[0].Kind = 200 }),
		"GPU record 1: the end is 9223":        events(func(b *batch) { b.Work[0].End = math.MaxInt64 }),
		"GPU record 1: the process is 4294":    events(func(b *batch) { b.Work[0].Process = math.MaxUint32 }),
		"GPU record 1: the kernel is 2":        events(func(b *batch) { b.Work[0].Kernel = 2 }),
		"GPU record 1: the device is 2":        events(func(b *batch) { b.Work[0].Device = 2 }),
		"GPU record 1: the kind is 200":        events(func(b *batch) { b.Work[0].Kind = 200 }),
		"sample 1: the weight is -1":           events(func(b *batch) { b.Samples[0].Weight = -1 }),
		"sample 1: the thread is 3":            events(func(b *batch) { b.Samples[0].Thread = 3 }),
		"sample 1: the stack is 3":             events(func(b *batch) { b.Samples[0].Stack = 3 }),
		"sample 1: the state is 200":           events(func(b *batch) { b.Samples[0].State = 200 }),
		"change 1: the coverage is 200":        events(func(b *batch) { b.Coverage[0].Coverage = 200 }),
		"thread exit 1: the thread is 3":       events(func(b *batch) { b.Exits[0].Thread = 3 }),
		"watermark -9223":                      events(func(b *batch) { b.Watermark = math.MinInt64 }),
	} {
		chunk := version1()[1]
		spoil(chunk)
		_, err := read(fileOf(unchecked(chunk)))
		wantError(t, err, want)
		wantRefused(t, chunk, want)
	}
}

func TestWriterKeepsToTheReadersLimits(t *testing.T) {
	kernels := []event.Kernel{{Name: strings.Repeat("k", maxTextSize+1)}}
	wantRefused(t, &Chunk{Catalog: event.Catalog{Kernels: kernels}}, "bytes in a name, above the limit")
	deep := version1()[1]
	deep.Catalog.Stacks[0].Locations = slices.Repeat([]event.LocationID{1}, maxStackDepth+1)
	wantRefused(t, deep, "frames in a stack, above the limit")
}

// wantRefused also checks that the chunks before the bad one are kept.
func wantRefused(t *testing.T, chunk *Chunk, want string) {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file)
	must(t, err)
	must(t, w.Write(&Chunk{}))
	wantError(t, w.Write(chunk), want)
	wantError(t, w.Close(), want)
	if got, err := read(file.Bytes()); len(got) != 1 || !errors.Is(err, ErrTruncated) {
		t.Errorf("after %q the file has %d chunks and %v, want 1 and ErrTruncated", want, len(got), err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(write(f, version1()...))
	f.Fuzz(checkWhatIsRead)
}

// FuzzBlock gets past the checksums, which stop most of what FuzzFile tries.
func FuzzBlock(f *testing.F) {
	f.Add(unchecked(version1()...))
	f.Fuzz(func(t *testing.T, block []byte) { checkWhatIsRead(t, fileOf(block)) })
}

// checkWhatIsRead checks that what the reader accepts can be written again
// unchanged, and made into a valid profile.
func checkWhatIsRead(t *testing.T, file []byte) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return
	}
	// A few bytes can claim millions of empty entries, which only slows the search.
	r.codec.catalogSize = maxCatalogSize - 1<<16
	chunks, _ := readChunks(r)
	var (
		catalog event.Catalog
		blame   attribution.Blame
	)
	for _, chunk := range chunks {
		catalog.Append(&chunk.Catalog)
		for _, call := range chunk.Events.Calls {
			leaf := event.Leaf{Kind: event.GPUWork, Kernel: call.Kernel}
			blame.Rows = append(blame.Rows, attribution.Row{
				Key:    attribution.Key{Stack: call.Stack, Device: call.Device, Leaf: leaf},
				Values: attribution.Values{Wait: 1},
			})
		}
	}
	must(t, pprofout.Encode(run.Of(&blame, &catalog, event.Run{})).CheckValid())
	again, err := read(write(t, chunks...))
	if !errors.Is(err, io.EOF) {
		t.Fatalf("written again: %v", err)
	}
	wantChunks(t, again, chunks)
}
