package unwind

import "encoding/binary"

// MaxFrames is the most addresses that one walk appends.
const MaxFrames = 512

const wordSize = 8

// Registers are those that rules use. LR, which is arm64's link register and
// otherwise rbx, counts only at an exact PC.
type Registers struct{ PC, SP, FP, LR uint64 }

// Snapshot is a thread's state at one moment.
type Snapshot struct {
	Registers
	Exact bool   // PC is an interrupted instruction, not a return address
	Stack []byte // memory from SP upward

	// Module finds the module whose code is at an address of the process, and gives
	// a nil table if there is none. It is optional: without it a walk ends at the loader's
	// lazy binding, and WalkWithoutFP is less sure.
	Module func(address uint64) (table *Table, bias uint64)
}

// Walk appends the address of each frame to into, the snapshot's own first. These
// are lookup addresses in the process, as are those given to rule: an exact pc,
// or a return address minus 1. A walk is complete if it reached the thread's entry
// or a zero return address. Walk allocates only if into lacks room.
func Walk(s Snapshot, rule func(address uint64) Rule, into []uint64) (addresses []uint64, complete bool) {
	w := newWalker(s, rule)
	return w.walk(frame{Registers: s.Registers, exact: s.Exact, knowsFP: true, knowsLR: s.Exact}, into)
}

type frame struct {
	Registers
	exact, knowsFP, knowsLR bool
}

func (f frame) address() uint64 {
	if f.exact {
		return f.PC
	}
	return f.PC - 1
}

func (f frame) locate(base Base, offset int32, cfa uint64) uint64 {
	switch base {
	case SP:
		return f.SP + uint64(offset)
	case FP:
		return f.FP + uint64(offset)
	default:
		return cfa + uint64(offset)
	}
}

type walker struct {
	stack  []byte
	bottom uint64 // the address of stack[0]
	rule   func(uint64) Rule
	module func(uint64) (*Table, uint64)
}

func newWalker(s Snapshot, rule func(uint64) Rule) walker {
	return walker{stack: s.Stack, bottom: s.SP, rule: rule, module: s.Module}
}

func (w *walker) walk(f frame, addresses []uint64) ([]uint64, bool) {
	var callee frame
	for most := len(addresses) + MaxFrames; len(addresses) < most; {
		if f.PC == 0 {
			return addresses, true
		}
		addresses = append(addresses, f.address())
		rule := w.rule(f.address())
		if rule.CFABase == Outermost {
			return addresses, true
		}
		before := callee
		callee = f
		if rule.CFABase == Unusable {
			if !w.stepByRBX(&f, before) {
				break
			}
		} else if rule.RABase == Same && f.exact && !f.knowsLR {
			hidden, ok := w.passHiddenCaller(&f, rule)
			if !ok {
				break
			}
			addresses = append(addresses, hidden)
		} else if !f.knowsFP && rule.readsFP() && !w.findFP(&f, rule) || !w.step(&f, rule) {
			break
		}
	}
	return addresses, false
}

// step turns f into its caller's frame. If it fails, f is of no more use.
func (w *walker) step(f *frame, rule Rule) bool {
	cfa, ok := f.locate(rule.CFABase, rule.CFAOffset, 0), rule.CFABase == SP || rule.CFABase == FP
	if ok && rule.CFAIndirect {
		cfa, ok = w.load(cfa)
	}
	// Only a function that has left its return address in the link register can have no frame.
	if !ok || cfa < f.SP || cfa == f.SP && rule.RABase != Same {
		return false
	}
	if rule.RABase == Same {
		f.PC, ok = f.LR, f.knowsLR
	} else {
		f.PC, ok = w.load(f.locate(rule.RABase, rule.RAOffset, cfa))
	}
	if !ok {
		return false
	}
	f.PC, f.knowsLR = rule.codeAddress(f.PC), false
	if rule.Signal && rule.Linked {
		f.LR, f.knowsLR = w.load(f.locate(rule.FPBase, rule.FPOffset+wordSize, cfa))
	}
	// Compilers do not record that an epilogue has popped fp: its slot is just below sp then.
	if slot := f.locate(rule.FPBase, rule.FPOffset, cfa); rule.FPBase != Same && (!f.exact || slot >= f.SP) {
		f.FP, ok = w.load(slot)
		f.knowsFP = true
	}
	f.SP, f.exact = cfa, rule.Signal
	return ok
}

func (w *walker) load(address uint64) (uint64, bool) {
	offset := address - w.bottom
	if offset >= uint64(len(w.stack)) || uint64(len(w.stack))-offset < wordSize {
		return 0, false
	}
	return binary.LittleEndian.Uint64(w.stack[offset:]), true
}
