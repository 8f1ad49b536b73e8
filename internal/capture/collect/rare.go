package collect

import (
	"hash/maphash"
	"slices"

	"gpublame/attribution/event"
)

const (
	rareCallees = "[rare callees]"
	// A path is rare if fewer than one in this many samples have taken it.
	rareShare = 4096
	pathBits  = 18
	// After so many samples the counts are halved, so that a long run's past does not make all that is new rare.
	rememberedSamples = 1 << 20
)

// pathCounts counts the samples under each path from a root. Two in three samples
// of a framework have a stack that was never seen before, so without a limit the
// profile would grow with the length of the run. Paths that share a counter only
// seem less rare than they are.
type pathCounts struct {
	samples uint64
	seed    maphash.Seed
	counts  *[1 << pathBits]uint32
}

// add counts a stack, and returns how many of its innermost frames are rare.
func (c *pathCounts) add(locations []event.LocationID) (rare int) {
	if c.counts == nil {
		c.seed, c.counts = maphash.MakeSeed(), new([1 << pathBits]uint32)
	}
	c.samples++
	if c.samples == rememberedSamples {
		c.samples /= 2
		for i := range c.counts {
			c.counts[i] /= 2
		}
	}
	var path uint64
	for i, location := range slices.Backward(locations) {
		path = maphash.Comparable(c.seed, [2]uint64{path, uint64(location)})
		count := &c.counts[path>>(64-pathBits)]
		*count++
		if rare == 0 && uint64(*count) < c.samples/rareShare {
			rare = i + 1
		}
	}
	return rare
}

// foldRare replaces the rare frames of a running sample with one that says so.
func (n *namer) foldRare(m *meaning) *meaning {
	m.isRunning = true
	rare := n.paths.add(m.stack.Locations)
	if rare == 0 {
		return m
	}
	m.stack.Locations = slices.Clone(m.stack.Locations[rare-1:])
	m.stack.Locations[0] = n.namedLocation(rareCallees)
	if m.inBackward != 0 {
		m.inBackward = max(m.inBackward-rare, 0) + 1
	}
	return m
}
