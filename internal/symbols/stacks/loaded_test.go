package stacks

import (
	"bytes"
	"debug/elf"
	"testing"

	"gpublame/internal/symbols/elffile"
	"gpublame/internal/testkit/fixture"
)

// The program can write to its own headers.
func FuzzLoadedImage(f *testing.F) {
	// With no gaps between its segments, a file looks as it does in memory.
	seed := fixture.Read(f, fixture.Build(f, "cc", fixture.Small+"-fno-sanitize=all -Wl,-z,max-page-size=16,-z,common-page-size=16", "../unwind/testdata/library.c"))
	if file, err := elffile.FromBytes(readImage(bytes.NewReader(seed), 0)); err != nil || file.Segment(elf.PT_GNU_EH_FRAME).Size == 0 {
		f.Fatalf("the seed gives no unwind tables: %v", err)
	}
	f.Add(seed)
	f.Add(seed[:len(seed)/4])
	f.Fuzz(func(t *testing.T, memory []byte) {
		image := readImage(bytes.NewReader(memory), 0)
		if _, err := elffile.FromBytes(image); err == nil && len(image) > maxImage+4096 {
			t.Errorf("the image has %d bytes", len(image))
		}
	})
}
