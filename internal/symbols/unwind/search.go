package unwind

import (
	"bytes"
	"encoding/binary"
)

// The bounds on one search for a frame pointer.
const (
	farthestFP        = 1 << 20 // bytes above where the search starts
	mostTrialSteps    = 8 * MaxFrames
	longestStaleChain = 16 // frames
)

// WalkWithoutFP is Walk for a snapshot whose FP and LR are not known, as /proc gives for a
// blocked thread. When a rule first needs it, each aligned slot above sp is tried,
// and the first from which the walk reaches the thread's entry is taken.
//
// Uninitialised locals may hold the frames of calls that have returned, and those
// lead to the entry too. Set s.Module to tell them apart: the search then starts
// above the locals that the function's prologue makes room for, and takes only a
// return address that follows a call which can have led to the function. It also
// keeps most words that are not code from being passed to rule. Stale frames can
// still be taken inside an alloca, when the function was not called directly.
func WalkWithoutFP(s Snapshot, rule func(address uint64) Rule, into []uint64) (addresses []uint64, complete bool) {
	w := newWalker(s, rule)
	return w.walk(frame{Registers: s.Registers, exact: s.Exact}, into)
}

// search is the search for the frame pointer of one frame.
type search struct {
	*walker
	frame     frame
	frameRule Rule
	callee    shape
	stepsLeft int
}

// candidate is a frame pointer from which the walk succeeds.
type candidate struct {
	fp       uint64
	caller   frame
	evidence evidence
}

// findFP sets the frame pointer of f, whose rule needs it.
func (w *walker) findFP(f *frame, rule Rule) bool {
	s := search{walker: w, frame: *f, frameRule: rule, callee: w.functionAt(f.address()), stepsLeft: mostTrialSteps}
	start := (f.SP + s.callee.fixedFrame + wordSize - 1) &^ (wordSize - 1)
	found := s.scan(start, start+farthestFP, possible)
	// Where the prologue did not foretell it (alloca), it may start a stale chain
	// that happens to join the real frames. Then the real one lies under that chain.
	if found.evidence == possible && found.fp != start && w.module != nil {
		if better := s.scan(found.fp+wordSize, s.chainEnd(found.caller), certain); better.evidence == certain {
			found = better
		}
	}
	f.FP, f.knowsFP = found.fp, found.evidence != impossible
	return f.knowsFP
}

// scan returns the first candidate between two addresses that has the evidence needed.
func (s *search) scan(from, to uint64, needed evidence) (found candidate) {
	var highest uint64 // of the sp of any entry that was reached
	for fp := from; fp < to && fp-s.bottom < uint64(len(s.stack)) && s.stepsLeft > 0; fp += wordSize {
		caller := s.frame
		caller.FP, caller.knowsFP = fp, true
		if !s.step(&caller, s.frameRule) || !s.holdsReturnAddress(fp, caller.PC) {
			continue
		}
		evidence := s.evidenceOfCall(caller, s.callee)
		if evidence < needed {
			continue
		}
		last, end := s.try(caller)
		if end == failed || last.SP <= highest {
			continue
		}
		found, highest = candidate{fp, caller, evidence}, last.SP
		// Whatever takes a backtrace leaves copies of the entry's address below the real one.
		if end == tooDeep || !s.recursAbove(last) {
			break
		}
	}
	return found
}

// chainEnd returns how far up a stale chain from f could reach. It stops at another
// call of the same function, whose frame would pass for the one that is sought.
func (s *search) chainEnd(f frame) uint64 {
	for range longestStaleChain {
		next := f
		if s.functionAt(f.address()).start == s.callee.start || !s.step(&next, s.rule(f.address())) {
			break
		}
		f = next
	}
	return f.SP
}

// holdsReturnAddress checks the word above the saved fp. Even a function that
// realigns the stack copies its return address there.
func (s *search) holdsReturnAddress(fp, pc uint64) bool {
	stored, _ := s.load(fp + wordSize)
	return s.frameRule.codeAddress(stored) == pc && s.mayBeCode(pc)
}

// mayBeCode rules out most words of data without asking anyone.
func (w *walker) mayBeCode(address uint64) bool {
	const lowest, highest = 1 << 16, 1 << addressBits
	return lowest <= address && address < highest && address-w.bottom >= uint64(len(w.stack))
}

type outcome int

const (
	failed outcome = iota
	atEntry
	tooDeep
)

// try walks from f. A zero return address is a failure here, as stacks are full of zeros.
func (s *search) try(f frame) (last frame, end outcome) {
	for range MaxFrames {
		s.stepsLeft--
		rule := s.rule(f.address())
		if rule.CFABase == Outermost {
			return f, atEntry
		}
		if !s.step(&f, rule) || !s.mayBeCode(f.PC) {
			return f, failed
		}
	}
	return f, tooDeep
}

// recursAbove reports whether f's pc is also stored above its frame.
func (w *walker) recursAbove(f frame) bool {
	var word [wordSize]byte
	binary.LittleEndian.PutUint64(word[:], f.PC)
	return bytes.Contains(w.stack[min(f.SP-w.bottom, uint64(len(w.stack))):], word[:])
}
