package unwind

import (
	"encoding/binary"
	"slices"
	"testing"

	"gpublame/internal/testkit/fixture"

	"gpublame/internal/testkit/harness"
)

func TestARM64WalksAgreeWithBacktrace(t *testing.T) {
	harness.Slow(t)
	for _, flags := range []string{
		"-O0",
		"-O2 -fexceptions -fstack-clash-protection -fstack-protector-all",
		"-O2 -fomit-frame-pointer",
		"-O2 -mbranch-protection=standard",
		"-Os -s -no-pie -Wl,-z,now -mbranch-protection=pac-ret+leaf+b-key",
	} {
		t.Run(flags, func(t *testing.T) {
			p := runStacks(t, fixture.ARM64Compiler, flags)
			p.check(t)
			p.checkLeaves(t, flags != "-O2 -fomit-frame-pointer")
		})
	}
}

// checkLeaves hides all but sp and pc wherever the return address is in the link register.
// Only the caller may then differ from the whole walk's: it is its start, or unknown.
// Without frame pointers, an unknown frame may stand for several.
func (p *process) checkLeaves(t *testing.T, hasFramePointers bool) {
	var named, unnamed int
	for _, d := range p.dumps {
		s := d.snapshot()
		if !s.Exact || p.rule(s.PC).RABase != Same {
			continue
		}
		want, _ := Walk(s, p.rule, nil)
		s.FP, s.LR, s.Module = 0, 0, p.module
		got, complete := WalkWithoutFP(s, p.rule, nil)
		w := newWalker(s, p.rule)
		switch {
		case !complete && !hasFramePointers:
			want = want[:1]
		case !complete:
		case got[1] != UnknownFrame:
			want[1] = w.functionAt(want[1]).start
			named++
		case !hasFramePointers:
			want = slices.Replace(want, 1, max(2, 2+len(want)-len(got)), UnknownFrame)
		default:
			// An alloca may hold the record of an earlier call from the same function.
			if p.rule(want[1]).CFABase == FP && w.functionAt(got[2]).start == w.functionAt(want[2]).start {
				want[2] = got[2]
			}
			want[1] = UnknownFrame
			unnamed++
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: WalkWithoutFP = %x, %v, want %x", d.Scene, got, complete, want)
		}
	}
	if named == 0 || unnamed == 0 && hasFramePointers {
		t.Errorf("%d callers of leaves were named, and %d passed over", named, unnamed)
	}
}

func TestARM64PLTHasARuleAtEveryInstruction(t *testing.T) {
	leaf := Rule{CFABase: SP, RABase: Same, FPBase: Same, Linked: true}
	pushed := Rule{CFABase: SP, CFAOffset: 16, RABase: CFA, RAOffset: -8, FPBase: Same, Linked: true}
	for flags, want := range map[string][]Rule{
		"": {leaf, pushed, pushed, pushed, pushed, 8: leaf, leaf, leaf, leaf},
		"-mbranch-protection=standard -Wl,-z,pac-plt": {leaf, leaf, pushed, pushed, pushed, pushed, 8: leaf, leaf, leaf, leaf, leaf},
	} {
		file := fixture.Open(t, fixture.Build(t, fixture.ARM64Compiler, fixture.Small+"testdata/library.c "+flags))
		table, plt := NewTable(file), file.Section(".plt").Address
		for i, want := range want {
			// The rest is padding.
			if got := table.Rule(plt + 4*uint64(i)); got != want && want.Linked {
				t.Errorf("%q: the rule of instruction %d is %+v, want %+v", flags, i, got, want)
			}
		}
	}
}

func TestARM64InitAndFiniHaveARuleAtEveryInstruction(t *testing.T) {
	library := fixture.Build(t, fixture.ARM64Compiler, "-shared -fPIC testdata/library.c")
	table, addresses := NewTable(fixture.Open(t, library)), fixture.Addresses(t, library)
	for function, want := range map[string][]Rule{
		"_init":        {onlyLinked, onlyLinked, pushedRecord, pushedRecord, pushedRecord, onlyLinked},
		"_fini":        {onlyLinked, onlyLinked, pushedRecord, pushedRecord, onlyLinked},
		"call_weak_fn": slices.Repeat([]Rule{onlyLinked}, 5),
	} {
		for i, want := range want {
			if got := table.Rule(addresses[function] + 4*uint64(i)); got != want {
				t.Errorf("the rule of instruction %d of %s is %+v, want %+v", i, function, got, want)
			}
		}
	}
}

func TestARM64LazyBindingHasThePLTsWordsInItsFrame(t *testing.T) {
	library := fixture.Build(t, fixture.ARM64Compiler, fixture.Small+"testdata/lazy_arm64.s")
	table, start := NewTable(fixture.Open(t, library)), fixture.Addresses(t, library)["bind"]
	pushed := func(size int32) Rule {
		return Rule{CFABase: SP, CFAOffset: size, RABase: CFA, RAOffset: -8, FPBase: Same, Linked: true}
	}
	for i, want := range []Rule{pushed(16), pushed(16), pushed(48), pushed(16), onlyLinked} {
		if got := table.Rule(start + 4*uint64(i)); got != want {
			t.Errorf("the rule of instruction %d is %+v, want %+v", i, got, want)
		}
	}
}

func instructions(words ...uint32) []byte {
	code, _ := binary.Append(nil, binary.LittleEndian, words)
	return code
}

func TestARM64FixedFrameIsNeverTooLarge(t *testing.T) {
	const (
		sign, push32, setFP, setFPAbove = 0xd503233f, 0xa9be7bfd, 0x910003fd, 0x910083fd // the last adds 32
		sub64, subPage, pop16, cbz      = 0xd10103ff, 0xd14007ff, 0xa8c153f3, 0xb4000040
		save, restoreSP                 = 0xa90153f3, 0x910003bf
	)
	for want, code := range map[uint64][]byte{
		0:         instructions(sub64, push32, setFP),
		64 + 4096: instructions(sign, push32, setFP, save, sub64, subPage),
		32:        instructions(sub64, setFPAbove, cbz, sub64),
		64:        instructions(push32, setFP, sub64, restoreSP, sub64),
		4096:      instructions(push32, setFP, subPage, pop16, sub64),
	} {
		if got := (arm64{}).fixedFrame(code); got != want {
			t.Errorf("fixedFrame(%x) = %d, want %d", code, got, want)
		}
	}
}

func FuzzARM64Code(f *testing.F) {
	f.Add(instructions(0xa9be7bfd, 0x910003fd, 0xd10103ff, 0x97fffff0, 0xd61f0220))
	f.Fuzz(func(t *testing.T, code []byte) {
		code = slices.Clip(code)
		if isStub(code) && !(arm64{}).mayJumpAway(nil, code, 0x1000) {
			t.Errorf("the stub %x does not jump", code)
		}
		if found := (arm64{}).callBefore(code, 0x1000); found != (call{}) && len(code) < 4 || found.direct && found.indirect {
			t.Errorf("callBefore(%x) = %+v", code, found)
		}
		if size := (arm64{}).fixedFrame(code); size > uint64(len(code))<<24 {
			t.Errorf("fixedFrame(%x) = %d", code, size)
		}
	})
}
