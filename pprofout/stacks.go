package pprofout

import (
	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// stackTable turns the key of a row into a stack of the profile.
type stackTable struct {
	catalog     *event.Catalog
	locations   *locationTable
	kernelNames map[event.KernelID]string
	leaves      map[event.Leaf]*profile.Location
	counted     []bool // by StackID: it is in truncated
	truncated   int64  // how many of the stacks used are
}

func newStackTable(p *profile.Profile, catalog *event.Catalog, rows []attribution.Row) *stackTable {
	return &stackTable{
		catalog:     catalog,
		locations:   newLocationTable(p, catalog),
		kernelNames: distinctKernelNames(catalog, rows),
		leaves:      map[event.Leaf]*profile.Location{},
		counted:     make([]bool, len(catalog.Stacks)+1),
	}
}

// appendRow appends the stack of a row, innermost first.
func (t *stackTable) appendRow(dst []*profile.Location, key attribution.Key) []*profile.Location {
	if key.Leaf.Kind != event.NoLeaf {
		dst = append(dst, t.leaf(key.Leaf))
	}
	if key.Meanwhile != 0 {
		dst = append(t.appendStack(dst, key.Meanwhile, 0), t.locations.named(frameMeanwhile, ""))
	}
	if key.Captured != 0 {
		shared := t.sharedOuterFrames(key.Captured, key.Stack)
		dst = append(t.appendStack(dst, key.Captured, shared), t.locations.named(frameCaptured, ""))
	}
	if key.Stack == 0 {
		return append(dst, t.locations.named(frameUnknownLaunch, ""))
	}
	return t.appendStack(dst, key.Stack, 0)
}

func (t *stackTable) appendStack(dst []*profile.Location, id event.StackID, skipOuter int) []*profile.Location {
	stack := &t.catalog.Stacks[id-1]
	for _, location := range stack.Locations[:len(stack.Locations)-skipOuter] {
		dst = append(dst, t.locations.of(location))
	}
	if !stack.Truncated && len(stack.Locations) > 0 {
		return dst
	}
	if !t.counted[id] {
		t.counted[id] = true
		t.truncated++
	}
	return append(dst, t.locations.named(frameTruncated, ""))
}

// sharedOuterFrames counts the frames that two stacks have in common from the
// root. The capturing call itself is never among them.
func (t *stackTable) sharedOuterFrames(captured, launch event.StackID) int {
	if launch == 0 {
		return 0
	}
	a, b := &t.catalog.Stacks[captured-1], &t.catalog.Stacks[launch-1]
	if a.Truncated || b.Truncated {
		return 0
	}
	outer := func(s *event.Stack, n int) *profile.Location {
		return t.locations.of(s.Locations[len(s.Locations)-1-n])
	}
	n := 0
	for n < min(len(a.Locations)-1, len(b.Locations)) && outer(a, n) == outer(b, n) {
		n++
	}
	return n
}

func (t *stackTable) leaf(leaf event.Leaf) *profile.Location {
	location := t.leaves[leaf]
	if location == nil {
		symbol := ""
		if namesKernel(leaf) {
			symbol = t.catalog.Kernels[leaf.Kernel-1].SystemName
		}
		location = t.locations.named(leafFrame(leaf, t.kernelNames[leaf.Kernel]), symbol)
		t.leaves[leaf] = location
	}
	return location
}

func namesKernel(leaf event.Leaf) bool {
	return leaf.Kernel != 0 && leaf.Work == event.KernelWork &&
		(leaf.Kind == event.GPUWork || leaf.Kind == event.After)
}
