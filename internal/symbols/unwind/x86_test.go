package unwind

import (
	"slices"
	"testing"

	"gpublame/internal/testkit/fixture"
)

func TestCallsAreRecognisedFromTheirEnd(t *testing.T) {
	const end = 0x1000
	for code, want := range map[string]call{
		"\x90\xe8\xf0\xff\xff\xff":     {direct: true, target: end - 16},
		"\x90\xff\xd0":                 {indirect: true}, // *%rax
		"\x41\xff\x54\x24\x08":         {indirect: true}, // *8(%r12)
		"\xff\x15\x10\x20\x00\x00":     {indirect: true}, // *0x2010(%rip)
		"\xff\x14\xc5\x10\x20\x40\x00": {indirect: true}, // *0x402010(,%rax,8)
		"\x90\xff\xe0":                 {},               // jmp *%rax
		"\xff\xd0\x90":                 {},
		"":                             {},
	} {
		if got := (amd64{}).callBefore([]byte(code), end); got != want {
			t.Errorf("callBefore(%x) = %+v, want %+v", code, got, want)
		}
	}
}

func TestFixedFrameIsNeverTooLarge(t *testing.T) {
	const opening = "\x55" + movRSPToRBP
	for code, want := range map[string]uint64{
		opening + subRSP8 + "\x20":                                              32,
		endbr64 + opening + "\x41\x54\x49\x89\xfc\x53" + addRSPM128:             8 + 8 + 128, // with mov %rdi, %r12
		opening + subRSP32 + "\x00\x10\x00\x00" + probeStack + subRSP8 + "\x10": 4096 + 16,
		opening + "\x53\x74\x04" + subRSP8 + "\x20":                             8, // a branch may pass over the rest
		opening + "\x48\x89\xdc" + subRSP8 + "\x20":                             0, // mov %rbx, %rsp
		opening + subRSP8 + "\x80":                                              0, // sub $-128
		opening + subRSP32 + "\x20":                                             0, // not yet run
	} {
		if got := (amd64{}).fixedFrame([]byte(code)); got != want {
			t.Errorf("fixedFrame(%x) = %d, want %d", code, got, want)
		}
	}
}

func FuzzMachineCode(f *testing.F) {
	f.Add([]byte(endbr64 + "\x55" + movRSPToRBP + "\x41\x54\x49\x89\xfc" + subRSP32 + "\x00\x10\x00\x00" + probeStack + "\xe8\xf0\xff\xff\xff"))
	f.Add([]byte("\xeb\x7f\x0f\x84\x00\x00\x00\x80\xff\x14\xc5\x10\x20\x40\x00"))
	table := NewTable(fixture.Open(f, smallFiles(f)[0]))
	f.Fuzz(func(t *testing.T, code []byte) {
		code = slices.Clip(code)
		(amd64{}).mayJumpAway(table, code, 0x1000)
		if found := (amd64{}).callBefore(code, 0x1000); found.direct && len(code) < 5 || found.indirect && len(code) < 2 {
			t.Errorf("callBefore(%x) = %+v", code, found)
		}
		if size := (amd64{}).fixedFrame(code); size > uint64(len(code))<<31 {
			t.Errorf("fixedFrame(%x) = %d", code, size)
		}
	})
}
