package unwind

import "gpublame/internal/platform/arch"

// UnknownFrame is the address given to a frame that is known only to exist. In code
// without frame pointers, it may stand for several.
const UnknownFrame = 0

// The most bytes that the frame of a leaf's caller is taken to have.
const largestHiddenFrame = 64 << 10

// passHiddenCaller steps from a function whose return address is only in the link register,
// which /proc does not give, to its caller's caller. It returns an address for the one between.
//
// That one has stored its own return address in its frame, which starts where the leaf's
// ends. A word is certainly that address if it follows a call of a function that would
// store it just there. Failing that, the first frame record that leads to the entry will do.
func (w *walker) passHiddenCaller(f *frame, rule Rule) (hidden uint64, ok bool) {
	if w.module == nil || rule.CFABase != SP {
		return 0, false
	}
	s := search{walker: w, stepsLeft: mostTrialSteps}
	bottom := f.locate(SP, rule.CFAOffset, 0)
	var found frame
	for slot, end := bottom, bottom+largestHiddenFrame; slot < end && s.stepsLeft > 0; slot += wordSize {
		word, inStack := w.load(slot)
		if !inStack {
			break
		}
		caller := frame{Registers: Registers{PC: rule.codeAddress(word)}}
		if !w.mayBeCode(caller.PC) {
			continue
		}
		if site, next, isCertain := s.throughCallee(caller, bottom, slot); isCertain {
			*f = next
			return site, true
		}
		if !ok && s.throughRecord(&caller, slot-wordSize) {
			found, ok, end = caller, true, min(end, s.chainEnd(caller))
		}
	}
	*f = found
	return UnknownFrame, ok
}

// throughCallee steps out of the function that caller has called directly, if its frame can
// start at bottom and have its return address in slot.
func (s *search) throughCallee(caller frame, bottom, slot uint64) (start uint64, next frame, ok bool) {
	table, bias := s.tableAt(caller.address())
	if table == nil {
		return 0, next, false
	}
	call := table.callBefore(caller.PC - bias)
	if !call.direct {
		return 0, next, false
	}
	rule := table.ruleAtCalls(call.target)
	next = frame{Registers: Registers{SP: bottom}}
	if rule.CFABase != SP || next.locate(rule.RABase, rule.RAOffset, next.locate(SP, rule.CFAOffset, 0)) != slot || !s.step(&next, rule) {
		return 0, next, false
	}
	_, end := s.try(next)
	return call.target + bias, next, end != failed
}

// throughRecord completes the frame of caller, whose pc is in the frame record at an address.
// The record points at caller's own, and its rule says where in the frame that one lies.
func (s *search) throughRecord(caller *frame, record uint64) bool {
	caller.FP, caller.knowsFP = s.load(record)
	if caller.FP <= record || !s.followsCall(*caller) {
		return false
	}
	caller.SP = record + 2*wordSize
	if rule := s.rule(caller.address()); rule.CFABase == SP {
		if rule.FPBase != CFA {
			return false
		}
		caller.SP = caller.FP - uint64(rule.FPOffset) - uint64(rule.CFAOffset)
	}
	if caller.SP < record+2*wordSize {
		return false
	}
	_, end := s.try(*caller)
	return end != failed
}

func (w *walker) followsCall(f frame) bool {
	table, bias := w.tableAt(f.address())
	return table != nil && table.callBefore(f.PC-bias) != call{}
}

// ruleAtCalls returns the rule at the first call that the function at start makes.
func (t *Table) ruleAtCalls(start uint64) Rule {
	return remember(&t.callRules, start, func() Rule {
		if function, ok := t.function(start); ok && function.start == start {
			for end := start + arch.ARM64Size; end-start <= min(function.size, longestSearchedFunction); end += arch.ARM64Size {
				if t.machine.callBefore(t.file.Loaded(end-arch.ARM64Size).Peek(arch.ARM64Size), end) != (call{}) {
					return t.Rule(end - 1)
				}
			}
		}
		return Rule{CFABase: Unusable}
	})
}
