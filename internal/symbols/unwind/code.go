package unwind

import "sync"

// A function longer than this is not searched for tail calls, but taken to have one.
const longestSearchedFunction = 64 << 10

// shape is what a function's code tells the search for a frame pointer.
// The zero value is an unknown function.
type shape struct {
	start       uint64
	fixedFrame  uint64
	mayJumpAway bool
}

// call is the instruction before a return address.
type call struct {
	direct, indirect bool // x86 cannot be decoded backward, so both may seem to be there
	target           uint64
}

// functionAt describes the function at an address of the process.
func (w *walker) functionAt(address uint64) shape {
	table, bias := w.tableAt(address)
	if table == nil {
		return shape{}
	}
	function := table.shape(address - bias)
	function.start += bias
	return function
}

func (w *walker) tableAt(address uint64) (*Table, uint64) {
	if w.module == nil {
		return nil, 0
	}
	if table, bias := w.module(address); table != nil && table.machine != nil {
		return table, bias
	}
	return nil, 0
}

// evidence is what the code says to the idea that one frame called another.
type evidence int

const (
	impossible evidence = iota
	possible
	certain
)

func (w *walker) evidenceOfCall(caller frame, callee shape) evidence {
	if w.module == nil {
		return possible
	}
	table, bias := w.tableAt(caller.address())
	if table == nil {
		return impossible
	}
	call := table.callBefore(caller.PC - bias)
	if call.direct {
		if call.target+bias == callee.start {
			return certain
		}
		// An entry of the PLT is one of the functions that jump away.
		if target := table.shape(call.target); target != (shape{}) && !target.mayJumpAway {
			return impossible
		}
	}
	// A signal handler returns to code that never called it.
	if call.direct || call.indirect || w.rule(caller.address()).Signal {
		return possible
	}
	return impossible
}

func (t *Table) shape(address uint64) shape {
	return remember(&t.shapes, address, func() shape {
		function, ok := t.function(address)
		if !ok {
			return shape{}
		}
		code := t.file.Loaded(function.start).Peek(min(function.size, longestSearchedFunction))
		return shape{
			start:       function.start,
			fixedFrame:  t.machine.fixedFrame(code[:min(address-function.start, uint64(len(code)))]),
			mayJumpAway: uint64(len(code)) < function.size || t.machine.mayJumpAway(t, code, function.start),
		}
	})
}

func (t *Table) callBefore(returnAddress uint64) call {
	const longestCall = 8
	return remember(&t.calls, returnAddress, func() call {
		found := t.machine.callBefore(t.file.Loaded(returnAddress-longestCall).Bytes(longestCall), returnAddress)
		found.direct = found.direct && t.file.Loaded(found.target).More()
		return found
	})
}

// remember spares a thread that stays blocked from being decoded at each sample.
func remember[T any](cache *sync.Map, address uint64, compute func() T) T {
	value, ok := cache.Load(address)
	if !ok {
		value = compute()
		cache.Store(address, value)
	}
	return value.(T)
}
