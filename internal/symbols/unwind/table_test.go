package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"gpublame/internal/symbols/elffile"
	"gpublame/internal/testkit/fixture"
)

func plainRule(base Base, offset int32) Rule {
	return Rule{CFABase: base, CFAOffset: offset, RABase: CFA, RAOffset: -8, FPBase: Same}
}

func savingRule(base Base, offset int32) Rule {
	rule := plainRule(base, offset)
	rule.FPBase, rule.FPOffset = CFA, -16
	return rule
}

func TestRulesFollowTheCallFrameInformation(t *testing.T) {
	unusable := Rule{CFABase: Unusable}
	want := map[string]Rule{
		"frame": plainRule(SP, 8), "pushed": savingRule(SP, 16), "framed": savingRule(FP, 16),
		"popped": plainRule(SP, 8), "restored": savingRule(FP, 16), "far": savingRule(SP, 70000),
		"entry":            {CFABase: Outermost},
		"realigned":        {CFABase: FP, CFAOffset: -8, CFAIndirect: true, RABase: CFA, RAOffset: -8, FPBase: FP},
		"realigned_return": plainRule(SP, 8),
		"trampoline": {
			CFABase: SP, CFAOffset: 160, CFAIndirect: true, RABase: SP, RAOffset: 168, FPBase: SP, FPOffset: 120, Signal: true,
		},
		"stub_before_push": plainRule(SP, 8), "stub_after_push": plainRule(SP, 16), "other_in_register": plainRule(SP, 8),
		"bare": unusable, "end": unusable, "in_r10": unusable, "added_after_load": unusable, "too_far": unusable,
		"return_in_register": unusable, "fp_in_register": unusable, "unbalanced": unusable,
	}
	for _, header := range []string{"--eh-frame-hdr", "--no-eh-frame-hdr"} {
		library := fixture.Build(t, "gcc", fixture.Small+"testdata/rules.s -Wl,"+header)
		file, addresses := fixture.Open(t, library), fixture.Addresses(t, library)
		if has := file.Segment(elf.PT_GNU_EH_FRAME).Size > 0; has != (header == "--eh-frame-hdr") {
			t.Fatalf("%s: has a header: %v", header, has)
		}
		table := NewTable(file)
		for label, want := range want {
			if got := table.Rule(addresses[label]); got != want || addresses[label] == 0 {
				t.Errorf("%s: Rule(%s) = %+v, want %+v", header, label, got, want)
			}
		}
	}
}

func TestAnUndescribedPLTHasRulesWhereItJumps(t *testing.T) {
	file := fixture.Open(t, fixture.Build(t, "gcc", fixture.Small+"-fcf-protection=none -Wl,--no-ld-generated-unwind-info testdata/library.c"))
	table, plt := NewTable(file), file.Section(".plt").Address
	for offset, want := range map[uint64]Rule{0: {CFABase: Unusable}, 16: plainRule(SP, 8), 27: {CFABase: Unusable}} {
		if got := table.Rule(plt + offset); got != want {
			t.Errorf("Rule(.plt+%d) = %+v, want %+v", offset, got, want)
		}
	}
}

func TestOtherArchitecturesHaveNoRules(t *testing.T) {
	library := fixture.Build(t, "gcc", fixture.Small+"testdata/rules.s")
	image := fixture.Read(t, library)
	const machineOffset = 18
	binary.LittleEndian.PutUint16(image[machineOffset:], uint16(elf.EM_RISCV))
	file, err := elffile.FromBytes(image)
	if err != nil {
		t.Fatal(err)
	}
	if got := NewTable(file).Rule(fixture.Addresses(t, library)["framed"]); got.CFABase != Unusable {
		t.Errorf("Rule = %+v, want an unusable one", got)
	}
}

func TestTheVDSOHasRules(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 has rules")
	}
	for _, mapping := range fixture.Mappings(string(fixture.Read(t, "/proc/self/maps"))) {
		if mapping.Path != "[vdso]" {
			continue
		}
		memory, err := os.Open("/proc/self/mem")
		if err != nil {
			t.Skip(err)
		}
		defer func() { _ = memory.Close() }()
		image := make([]byte, mapping.End-mapping.Start)
		if _, err := memory.ReadAt(image, int64(mapping.Start)); err != nil {
			t.Fatal(err)
		}
		file, err := elffile.FromBytes(image)
		reference, referenceErr := elf.NewFile(bytes.NewReader(image))
		if err != nil || referenceErr != nil {
			t.Fatal(err, referenceErr)
		}
		symbols, _ := reference.DynamicSymbols()
		for _, symbol := range symbols {
			if symbol.Name == "clock_gettime" {
				if got, want := NewTable(file).Rule(symbol.Value), plainRule(SP, 8); got != want {
					t.Errorf("Rule(clock_gettime) = %+v, want %+v", got, want)
				}
				return
			}
		}
	}
	t.Skip("this kernel has no vDSO with clock_gettime")
}

// checkRules asks for rules all over an image, and holds them to what Rule promises.
func checkRules(t *testing.T, file *elffile.File) {
	table, text := NewTable(file), file.Section(".text")
	for _, offset := range []uint64{0, 4, 5, 306, 308, 310, 311, 312, 331, 332, 336, text.Size - 1} {
		address := text.Address + offset
		rule := table.Rule(address)
		ends := rule == Rule{CFABase: Outermost} || rule == Rule{CFABase: Unusable}
		steps := (rule.CFABase == SP || rule.CFABase == FP) && SP <= rule.RABase && rule.RABase <= CFA && SP <= rule.FPBase && rule.FPBase <= Same
		if !ends && !steps {
			t.Fatalf("Rule(%#x) = %+v", address, rule)
		}
		if table.machine != nil && offset%4 == 0 {
			table.shape(address)
			table.callBefore(address)
		}
	}
}

func smallFiles(t testing.TB) []string {
	return []string{
		fixture.Build(t, "gcc", fixture.Small+"-s testdata/rules.s"),
		fixture.Build(t, "gcc", fixture.Small+"-s testdata/rules.s -Wl,--no-eh-frame-hdr"),
	}
}

func TestDamagedFilesGiveWellFormedRules(t *testing.T) {
	fixture.Damage(t, smallFiles(t), checkRules)
}

func FuzzRule(f *testing.F) { fixture.Fuzz(f, smallFiles(f), checkRules) }

// BenchmarkRule opens the module named in GPUBLAME_BENCH_MODULE, or else a small one.
func BenchmarkRule(b *testing.B) {
	path := os.Getenv("GPUBLAME_BENCH_MODULE")
	if path == "" {
		path = fixture.Build(b, "gcc", fixture.Small+"testdata/rules.s")
	}
	file := fixture.Open(b, path)
	table, text := NewTable(file), file.Section(".text")
	for b.Loop() {
		table.Rule(text.Address + rand.Uint64N(text.Size))
	}
}
