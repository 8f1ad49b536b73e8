package pprofout

import (
	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// appendRow appends the stack of a row, innermost first.
func (t *locationTable) appendRow(dst []*profile.Location, key run.Key) []*profile.Location {
	if key.Leaf.Kind != event.NoLeaf {
		dst = append(dst, t.leaf(key.Leaf))
	}
	if key.Meanwhile != 0 {
		dst = append(t.appendStack(dst, key.Meanwhile), t.named(event.FrameMeanwhile, ""))
	}
	if key.Captured != 0 {
		dst = append(t.appendStack(dst, key.Captured), t.named(event.FrameCaptured, ""))
	}
	if key.Stack == 0 {
		return append(dst, t.named(event.FrameUnknownLaunch, ""))
	}
	return t.appendStack(dst, key.Stack)
}

func (t *locationTable) appendStack(dst []*profile.Location, id event.StackID) []*profile.Location {
	stack := &t.catalog.Stacks[id-1]
	for _, location := range stack.Locations {
		dst = append(dst, t.of(location))
	}
	if stack.Truncated {
		dst = append(dst, t.named(event.FrameTruncated, ""))
	}
	return dst
}

func (t *locationTable) leaf(leaf event.Leaf) *profile.Location {
	if t.leaves[leaf] == nil {
		kernel := event.Entry(t.catalog.Kernels, leaf.Kernel)
		t.leaves[leaf] = t.named(leaf.Frame(kernel.Name), kernel.SystemName)
	}
	return t.leaves[leaf]
}
