package shared

import (
	"sync/atomic"

	"gpublame/internal/symbols/unwind"
)

// RuleTable publishes unwind rules to one process.
type RuleTable struct {
	layout  *Layout
	indexes map[unwind.Rule]uint16
	filled  []uint32 // slots
}

// RuleTable returns the writer of the process's rules. There must be only one.
func (l *Layout) RuleTable() *RuleTable {
	return &RuleTable{layout: l, indexes: map[unwind.Rule]uint16{}}
}

// Load returns the share of the slots that is in use.
func (t *RuleTable) Load() float64 {
	return float64(len(t.filled)) / float64(len(t.layout.Rule_slots))
}

// Publish lets the process step from an address by itself. When there is no
// room it does nothing, and the process goes on handing over raw stacks.
func (t *RuleTable) Publish(address uint64, rule unwind.Rule) {
	index, known := t.indexes[rule]
	if address == 0 || address>>48 != 0 || !known && len(t.indexes) == len(t.layout.Rules) {
		return
	}
	if !known {
		index = uint16(len(t.indexes))
		t.indexes[rule], t.layout.Rules[index] = index, encodeRule(rule)
	}
	const probes = 64
	first := hash(address, ruleSlotBits)
	for probe := range uint32(probes) {
		slot := (first + probe) % uint32(len(t.layout.Rule_slots))
		switch entry := atomic.LoadUint64(&t.layout.Rule_slots[slot]); {
		case entry>>16 == address:
			return
		case entry == 0:
			// This store pairs with the library's acquire, so it sees the rule whole.
			atomic.StoreUint64(&t.layout.Rule_slots[slot], address<<16|uint64(index))
			t.filled = append(t.filled, slot)
			return
		}
	}
}

// Reset withdraws every rule. Those published next hold for this generation of
// the module list.
func (t *RuleTable) Reset(generation uint32) {
	for _, slot := range t.filled {
		atomic.StoreUint64(&t.layout.Rule_slots[slot], 0)
	}
	t.filled = t.filled[:0]
	atomic.StoreUint32(&t.layout.Status.Rules_generation, generation)
}

func encodeRule(rule unwind.Rule) Rule {
	encoded := Rule{
		Cfa_offset: rule.CFAOffset, Ra_offset: rule.RAOffset, Fp_offset: rule.FPOffset,
		Cfa_base: uint8(rule.CFABase), Ra_base: uint8(rule.RABase), Fp_base: uint8(rule.FPBase),
	}
	if rule.CFAIndirect {
		encoded.Flags |= ruleCFAIndirect
	}
	if rule.Signal {
		encoded.Flags |= ruleSignal
	}
	return encoded
}
