package python

import (
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/symbols/stacks"
)

// Native is a frame of machine code.
type Native struct {
	stacks.Frame
	Symbol string // empty if it has none
}

// Item is a frame of a spliced stack: a native one, by index, or if that is
// negative a Python one.
type Item struct {
	Native int
	Python Frame
}

// Splice puts the Python frames in the place of the interpreter's own. Frames
// come innermost first.
func (s *Stack) Splice(native []Native) []Item {
	roles := s.modules.roles(native)
	loops := count(roles, roleEvalLoop)
	if first := slices.Index(roles, roleEvalLoop); loops > count(s.lines, nil) && !s.cut && !slices.Contains(roles[:first], roleForeign) {
		// A sample has caught the loop before it took its frame, or after it let go.
		roles[first], loops = roleInterpreter, loops-1
	}

	items := make([]Item, 0, len(native)+len(s.lines))
	rest := s.lines
	addRun := func() {
		for ; rest[0] != nil; rest = rest[1:] {
			items = append(items, Item{-1, rest[0].Frame})
		}
		rest = rest[1:]
	}
	addRest := func() {
		for len(rest) > 0 {
			addRun()
		}
	}
	collector := Item{-1, Frame{Function: FrameGC}}
	for i, role := range roles {
		switch {
		case role == roleForeign:
			items = append(items, Item{Native: i})
		case role == roleCollector && (len(items) == 0 || items[len(items)-1] != collector):
			items = append(items, collector)
		case role == roleEvalLoop && len(rest) > 0:
			addRun()
			// Throwing into a chain of generators links frames that no loop runs.
			loops--
			if loops == 0 && reachesThreadEntry(native) {
				addRest()
			}
		}
	}
	addRest()
	return items
}

func count[T comparable](values []T, wanted T) (n int) {
	for _, value := range values {
		if value == wanted {
			n++
		}
	}
	return n
}

// reachesThreadEntry tells a whole stack, which the C library or _start began,
// from a truncated one.
func reachesThreadEntry(native []Native) bool {
	return slices.ContainsFunc(native[max(len(native)-2, 0):], func(frame Native) bool {
		if frame.File == nil {
			return false
		}
		name := filepath.Base(frame.File.Path)
		return strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libc-")
	})
}
