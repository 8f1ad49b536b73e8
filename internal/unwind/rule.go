// Package unwind turns a module's .eh_frame into rules for stepping from a frame
// to its caller's, and walks copies of stacks with them.
//
// A rule knows only the stack pointer and the frame pointer, so that the
// preloaded library can apply it in a few instructions. Whatever needs more, or
// is corrupt, gives a rule that ends the walk as truncated.
package unwind

// Base says what an offset in a Rule is added to.
type Base uint8

// The preloaded library knows these by value.
const (
	Outermost Base = iota // as CFABase: the thread's entry, so the stack is complete
	Unusable              // as CFABase: no rule can be given, so the stack is truncated
	SP
	FP
	CFA
	Same // as FPBase: the caller's frame pointer is this frame's
)

// Rule steps from a frame to its caller's:
//
//	cfa         = CFABase + CFAOffset, or what is stored there if CFAIndirect
//	caller's pc = what is stored at RABase + RAOffset
//	caller's fp = what is stored at FPBase + FPOffset, unless FPBase is Same
//	caller's sp = cfa
//
// When CFABase is Outermost or Unusable, the other fields are zero. Otherwise it
// is SP or FP, and neither of the other bases is Outermost or Unusable.
type Rule struct {
	CFAOffset, RAOffset, FPOffset int32
	CFABase, RABase, FPBase       Base
	CFAIndirect                   bool
	Signal                        bool // a signal trampoline: the caller's pc is exact, not a return address
}

func (r Rule) readsFP() bool { return r.CFABase == FP || r.RABase == FP || r.FPBase == FP }
