package unwind

// glibc's trampoline for lazy binding realigns the stack, and keeps its frame's address
// in rbx, which no Rule can name. Walk steps over it with what the frame before it saved.

// rbxAsFP reads call frame information as if rbx were the frame pointer.
type rbxAsFP struct{ amd64 }

func (rbxAsFP) base(register uint64) Base {
	const rbx = 3
	if register == rbx {
		return FP
	}
	return Unusable
}

// rowAt returns an address's row of the call frame table, as a machine reads it.
func (w *walker) rowAt(address uint64, m machine) (row, bool) {
	if w.module == nil {
		return row{}, false
	}
	table, bias := w.module(address)
	if table == nil || table.machine != (amd64{}) {
		return row{}, false
	}
	function, ok := table.function(address - bias)
	if !ok {
		return row{}, false
	}
	return function.row(m, address-bias)
}

// stepByRBX is step for such a frame. Callee is the frame before it, if there is one.
func (w *walker) stepByRBX(f *frame, callee frame) bool {
	own, ok := w.rowAt(f.address(), rbxAsFP{})
	if !ok || own.cfa.base != FP || own.cfa.indirect || own.ra.base != CFA || own.ra.indirect {
		return false
	}
	if plain, _ := w.rowAt(f.address(), amd64{}); plain.fp.base != Same {
		return false
	}
	rbx, ok := w.findRBX(*f, callee)
	cfa := rbx + uint64(own.cfa.offset)
	if !ok || cfa <= f.SP {
		return false
	}
	f.PC, ok = w.load(cfa + uint64(own.ra.offset))
	f.SP, f.exact, f.knowsLR = cfa, false, false
	return ok
}

func (w *walker) findRBX(f, callee frame) (uint64, bool) {
	if f.exact {
		return f.LR, f.knowsLR
	}
	saved, ok := w.rowAt(callee.address(), rbxAsFP{})
	slot := f.SP + uint64(saved.fp.offset)
	switch {
	case !ok || saved.fp.indirect:
		return 0, false
	case saved.fp.base == CFA && slot >= callee.SP:
		return w.load(slot)
	}
	// It has not been pushed yet, or has been popped.
	return callee.LR, callee.knowsLR && (saved.fp.base == Same || saved.fp.base == CFA)
}
