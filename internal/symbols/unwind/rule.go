// Package unwind turns a module's .eh_frame into rules for stepping from a frame
// to its caller's, and walks copies of stacks with them.
//
// A rule knows only the stack pointer, the frame pointer and arm64's link register,
// so that the preloaded library can apply it in a few instructions. Whatever needs
// more, or is corrupt, gives a rule that ends the library's walk as truncated.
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
	Same // as FPBase: the caller's frame pointer is this frame's; as RABase: it is in the link register
)

// Rule steps from a frame to its caller's:
//
//	cfa         = CFABase + CFAOffset, or what is stored there if CFAIndirect
//	caller's pc = what is stored at RABase + RAOffset, unless RABase is Same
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
	// Linked marks arm64's rules. A return address may be signed, and a signal's frame
	// has the link register after the frame pointer.
	Linked bool
}

// addressBits is the size of the addresses that a process gets unless it asks for more.
const addressBits = 48

// codeAddress strips a pointer authentication code, whether or not the call frame
// information says that there is one: compilers have had that wrong.
func (r Rule) codeAddress(word uint64) uint64 {
	if r.Linked {
		return word & (1<<addressBits - 1)
	}
	return word
}

func (r Rule) readsFP() bool { return r.CFABase == FP || r.RABase == FP || r.FPBase == FP }
