package shared

import (
	"testing"

	"gpublame/internal/symbols/unwind"
)

// find looks a rule up as stacks.c does.
func find(layout *Layout, address uint64) (Rule, bool) {
	for probe := range uint64(64) {
		entry := layout.Rule_slots[(address*hashFactor>>(64-ruleSlotBits)+probe)%uint64(len(layout.Rule_slots))]
		if entry == 0 {
			break
		}
		if entry>>16 == address {
			return layout.Rules[uint16(entry)], true
		}
	}
	return Rule{}, false
}

func frameOf(size int) unwind.Rule {
	return unwind.Rule{CFABase: unwind.SP, CFAOffset: int32(size), RABase: unwind.CFA, RAOffset: -8, FPBase: unwind.Same}
}

const code = 0x7f12_3456_0000

func TestARuleIsPublishedWhole(t *testing.T) {
	layout := newLayout(t)
	layout.RuleTable().Publish(code, unwind.Rule{
		CFABase: unwind.FP, CFAOffset: -24, CFAIndirect: true, RABase: unwind.CFA, RAOffset: -8, FPBase: unwind.SP, FPOffset: 120, Signal: true,
	})
	want := Rule{Cfa_base: 3, Cfa_offset: -24, Ra_base: 4, Ra_offset: -8, Fp_base: 2, Fp_offset: 120, Flags: ruleCFAIndirect | ruleSignal}
	if got, _ := find(layout, code); got != want {
		t.Errorf("the library finds %+v, want %+v", got, want)
	}
	if got, found := find(layout, code+1); found {
		t.Errorf("the next address has the rule %+v", got)
	}
}

func TestAddressesShareRulesAndAreListedOnce(t *testing.T) {
	layout := newLayout(t)
	table, count := layout.RuleTable(), len(layout.Rule_slots)/2
	for range 2 {
		for i := range count {
			table.Publish(code+5*uint64(i), frameOf(i%100))
		}
	}
	if got := table.Load(); got != 0.5 {
		t.Errorf("Load = %g, want 0.5", got)
	}
	for i := range count {
		if got, found := find(layout, code+5*uint64(i)); !found || int(got.Cfa_offset) != i%100 {
			t.Fatalf("address %d has the rule %+v, found = %t; want a frame of %d", i, got, found, i%100)
		}
	}
}

func TestWhatDoesNotFitIsLeftOut(t *testing.T) {
	layout := newLayout(t)
	table, most := layout.RuleTable(), len(layout.Rules)
	table.Publish(0, frameOf(0))
	table.Publish(1<<48|code, frameOf(0))
	if got := table.Load(); got != 0 {
		t.Errorf("Load = %g after addresses that no slot can hold, want 0", got)
	}
	for i := range most + 1 {
		table.Publish(code+uint64(i), frameOf(i))
	}
	table.Publish(code-1, frameOf(7))
	for address, want := range map[uint64]bool{code: true, code + uint64(most) - 1: true, code + uint64(most): false, code - 1: true} {
		if _, found := find(layout, address); found != want {
			t.Errorf("%#x is found = %t, want %t", address, found, want)
		}
	}
}

func TestPublishEndsInAScribbledTable(t *testing.T) {
	layout := newLayout(t)
	for i := range layout.Rule_slots {
		layout.Rule_slots[i] = 1 << 16
	}
	layout.RuleTable().Publish(code, frameOf(8))
	if got, found := find(layout, code); found {
		t.Errorf("a table with no free slot took the rule %+v", got)
	}
}

func TestResetWithdrawsTheRulesOfAnUnloadedLibrary(t *testing.T) {
	layout := newLayout(t)
	table := layout.RuleTable()
	table.Publish(code, frameOf(16))
	table.Reset(3)
	if _, found := find(layout, code); found || table.Load() != 0 || layout.Status.Rules_generation != 3 {
		t.Errorf("found = %t, load = %g, generation = %d; want false, 0 and 3", found, table.Load(), layout.Status.Rules_generation)
	}
	table.Publish(code, frameOf(32))
	if got, _ := find(layout, code); got.Cfa_offset != 32 {
		t.Errorf("the new library's rule is %+v, want a frame of 32", got)
	}
}
