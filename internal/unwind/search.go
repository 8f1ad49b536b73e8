package unwind

// The bounds on one search for a frame pointer.
const (
	farthestFP     = 1 << 20 // bytes above where the search starts
	mostTrialSteps = 8 * MaxFrames
)

// WalkWithoutFP is Walk for a snapshot whose FP is not known, as /proc gives for a
// blocked thread. When a rule first needs it, each aligned slot above sp is tried,
// and the first from which the walk reaches the thread's entry is taken.
//
// Uninitialised locals may hold the frames of calls that have returned, and those
// lead to the entry too. Set s.Module to tell them apart: the search then starts
// above the locals that the function's prologue makes room for, and takes only a
// return address that follows a call which can have led to the function. It also
// keeps most words that are not code from being passed to rule.
func WalkWithoutFP(s Snapshot, rule func(address uint64) Rule, into []uint64) (addresses []uint64, complete bool) {
	w := newWalker(s, rule)
	return w.walk(frame{Registers: s.Registers, exact: s.Exact}, into)
}

// findFP sets the frame pointer of f, whose rule needs it.
func (w *walker) findFP(f *frame, rule Rule) bool {
	callee := w.functionAt(f.address())
	start := (f.SP + callee.fixedFrame + wordSize - 1) &^ (wordSize - 1)
	steps := mostTrialSteps
	for fp := start; fp-start < farthestFP && fp-w.bottom < uint64(len(w.stack)) && steps > 0; fp += wordSize {
		f.FP, f.knowsFP = fp, true
		caller := *f
		if w.step(&caller, rule) && w.mayBeCode(caller.PC) && w.mayHaveCalled(caller, callee) && w.reachesEntry(caller, &steps) {
			return true
		}
	}
	return false
}

// mayBeCode rules out most words of data without asking anyone.
func (w *walker) mayBeCode(address uint64) bool {
	const lowest, highest = 1 << 16, 1 << 47
	return lowest <= address && address < highest && address-w.bottom >= uint64(len(w.stack))
}

// reachesEntry takes a stack that is too deep to finish as good, but not one that
// ends in a zero return address: stacks are full of zeros.
func (w *walker) reachesEntry(f frame, steps *int) bool {
	for range MaxFrames {
		*steps--
		rule := w.rule(f.address())
		if rule.CFABase == Outermost {
			return true
		}
		if !w.step(&f, rule) || !w.mayBeCode(f.PC) {
			return false
		}
	}
	return true
}
