package unwind

import (
	"maps"

	"golang.org/x/arch/x86/x86asm"
)

// The C runtime gives each module a few functions that run as it is loaded and unloaded, and describes
// none. They fault its pages in, so samples do land there. Their rules come from following their code.

const (
	// Those functions have far fewer bytes than this, with all that they call.
	longestStartup = 512
	// No more of a module's constructors and destructors are tried.
	mostStartups = 512
)

// position is an instruction, and the frame as it is before that runs.
type position struct {
	address uint64
	rule    Rule
}

// justCalled is the rule where nothing but the return address has been pushed.
var justCalled = Rule{CFABase: SP, CFAOffset: wordSize, RABase: CFA, RAOffset: -wordSize, FPBase: Same}

func (amd64) startupRules(t *Table) map[uint64]Rule {
	entries := []uint64{t.file.Section(".init").Address, t.file.Section(".fini").Address}
	for _, name := range []string{".init_array", ".fini_array"} {
		for array := t.file.Section(name).At(0); array.More() && len(entries) < mostStartups; {
			entries = append(entries, array.Uint(wordSize))
		}
	}
	all := map[uint64]Rule{}
	for _, entry := range entries {
		if rules := map[uint64]Rule{}; entry != 0 && t.follow(position{entry, justCalled}, rules) {
			maps.Copy(all, rules)
		}
	}
	return all
}

// follow adds the rules of the undescribed code that a position leads to. It reports whether
// they can be trusted: every path is understood, and leaves the stack as it found it.
func (t *Table) follow(at position, rules map[uint64]Rule) bool {
	for {
		isBalanced := at.rule == justCalled
		if known, isKnown := rules[at.address]; isKnown {
			return known == at.rule
		}
		if _, isDescribed := t.function(at.address); isDescribed || t.file.Section(".plt").Contains(at.address) {
			return isBalanced
		}
		instruction, ok := t.decode(at.address)
		if !ok || len(rules) > longestStartup {
			return false
		}
		for range instruction.Len {
			rules[at.address] = at.rule
			at.address++
		}
		distance, isRelative := instruction.Args[0].(x86asm.Rel)
		target := at.address + uint64(distance)
		switch op := instruction.Op; {
		case op == x86asm.RET, op == x86asm.JMP && !isRelative:
			return isBalanced
		case op == x86asm.JMP:
			at.address = target
		case op == x86asm.CALL:
			ok = !isRelative || t.follow(position{target, justCalled}, rules)
		case isRelative:
			ok = t.follow(position{target, at.rule}, rules)
		default:
			ok = at.rule.apply(instruction)
		}
		if !ok {
			return false
		}
	}
}

func (t *Table) decode(address uint64) (x86asm.Inst, bool) {
	const longestInstruction = 15
	code := t.file.Loaded(address).Peek(longestInstruction)
	if len(code) >= len(endbr64) && string(code[:len(endbr64)]) == endbr64 {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, true // the decoder does not know it
	}
	instruction, err := x86asm.Decode(code, 64)
	return instruction, err == nil && instruction.Op != 0
}

// apply changes a rule as an instruction changes the frame, and reports whether it knows how.
func (r *Rule) apply(instruction x86asm.Inst) bool {
	op, first := instruction.Op, instruction.Args[0]
	amount, isConstant := instruction.Args[1].(x86asm.Imm)
	switch {
	case op == x86asm.PUSH:
		r.CFAOffset += wordSize
		if first == x86asm.RBP && r.FPBase == Same {
			r.FPBase, r.FPOffset = CFA, -r.CFAOffset
		}
	case op == x86asm.POP:
		if first == x86asm.RBP && r.FPOffset == -r.CFAOffset {
			r.FPBase, r.FPOffset = Same, 0
		}
		r.CFAOffset -= wordSize
	case first == x86asm.RSP && op == x86asm.SUB && isConstant:
		r.CFAOffset += int32(amount)
	case first == x86asm.RSP && op == x86asm.ADD && isConstant:
		r.CFAOffset -= int32(amount)
	case first == x86asm.RSP, op == x86asm.LEAVE:
		return false
	case first == x86asm.RBP, first == x86asm.EBP:
		return r.FPBase != Same
	}
	return r.CFAOffset >= wordSize
}
