package event

import "slices"

// NewHandles holds back the meaning of the handles that calls make. Calls are applied in the order
// of their starts, but a handle is the caller's only once its call has returned: until then other
// threads may make, use and destroy things of the same address.
type NewHandles struct{ held []newHandle }

type newHandle struct {
	returned int64
	thread   ThreadID
	bind     func()
}

// Hold has bind called before the first call that could use what this one made.
func (h *NewHandles) Hold(call *Call, bind func()) {
	at := len(h.held)
	for at > 0 && h.held[at-1].returned > call.End {
		at--
	}
	h.held = slices.Insert(h.held, at, newHandle{call.End, call.Thread, bind})
}

// BindBefore is told of each call before it is applied.
func (h *NewHandles) BindBefore(call *Call) {
	if len(h.held) > 0 {
		h.bindBefore(call)
	}
}

func (h *NewHandles) bindBefore(call *Call) {
	h.held = slices.DeleteFunc(h.held, func(made newHandle) bool {
		hasReturned := made.returned <= call.Start || made.thread == call.Thread
		if hasReturned {
			made.bind()
		}
		return hasReturned
	})
}
