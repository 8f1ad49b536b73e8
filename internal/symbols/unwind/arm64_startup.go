package unwind

import "gpublame/internal/platform/arch"

// The rules where a function has pushed nothing, and where it has pushed a frame record.
var (
	onlyLinked   = Rule{CFABase: SP, RABase: Same, FPBase: Same, Linked: true}
	pushedRecord = Rule{CFABase: SP, CFAOffset: 2 * wordSize, RABase: CFA, RAOffset: -wordSize, FPBase: CFA, FPOffset: -2 * wordSize, Linked: true}
)

// startupRules needs only _init, _fini and the leaf that _init calls, since the rest is described.
func (arm64) startupRules(t *Table) map[uint64]Rule {
	const pushRecord, popRecord, ret, longest = 0xa9bf7bfd, 0xa8c17bfd, 0xd65f03c0, 16 * arch.ARM64Size
	all, entries := map[uint64]Rule{}, []uint64{t.file.Section(".init").Address, t.file.Section(".fini").Address}
	for n := 0; n < min(len(entries), mostStartups); n++ {
		if _, isDescribed := t.function(entries[n]); isDescribed || entries[n] == 0 {
			continue
		}
		rule := onlyLinked
		for address, i := range arch.ARM64Code(t.file.Loaded(entries[n]).Peek(longest), entries[n]) {
			// A return address is looked up in the last byte of its call.
			all[address], all[address+arch.ARM64Size-1] = rule, rule
			if target, isCall := i.Call(address); isCall {
				entries = append(entries, target)
			} else if i == pushRecord {
				rule = pushedRecord
			} else if i == popRecord {
				rule = onlyLinked
			} else if i == ret || maySetSP(i) || i.JumpsToRegister() {
				break
			}
		}
	}
	return all
}
