package collect

import (
	"slices"

	"gpublame/internal/symbols/stacks"
	"gpublame/skiplist"
)

// routerSymbol is the preloaded library's frame around the outermost call of a wrapped library.
const routerSymbol = "gb_router"

// outsideLibrary finds the library call that a thread was sampled in from outside, and
// returns the site as of that call. Stacks taken inside the program start there already.
func (n *namer) outsideLibrary(s site) (name string, outer site) {
	if s.stack == nil {
		return "", s
	}
	frames := s.stack.Frames
	i := slices.IndexFunc(frames, func(frame stacks.Frame) bool { return n.isOurs(frame) && n.nameFrame(frame).symbol() == routerSymbol })
	if i < 1 {
		return "", s
	}
	if name = n.functions.all[s.callee.Runtime].Name; name == "" {
		// The function's own frame is gone if it ended by jumping to another.
		if name = n.nameFrame(frames[i-1]).symbol(); n.functions.list.Role(name) == skiplist.Skipped {
			return "", s
		}
	}
	callers := *s.stack
	callers.Frames = frames[i+1:]
	s.stack, s.throughWrapper = &callers, false
	return name, s
}
