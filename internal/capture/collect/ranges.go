package collect

import (
	"cmp"
	"slices"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// These limits keep a profile's size bounded whatever a program calls its ranges.
const (
	maxRangeNames    = 2048 // and as many families
	maxFamilyMembers = 32
	maxRangePaths    = 16384
	maxRangeDepth    = 16
	maxOpenRanges    = 4096
)

// rangePath is a range and those around it. Equal paths are the same pointer.
type rangePath struct {
	outer *rangePath
	name  string
	depth int
}

// names lists the path from the outside in.
func (p *rangePath) names() []string {
	if p == nil {
		return nil
	}
	return append(p.outer.names(), p.name)
}

type rangeTable struct {
	names    map[string]string
	families map[string]int // how many of their members have names of their own
	paths    map[rangePath]*rangePath
}

func newRangeTable() *rangeTable {
	return &rangeTable{names: map[string]string{}, families: map[string]int{}, paths: map[rangePath]*rangePath{}}
}

// name returns what a range is shown as: "step 7", until there are too many like
// it, and then "step #".
func (t *rangeTable) name(text []byte) string {
	if name, known := t.names[string(text)]; known {
		return name
	}
	name := cmp.Or(strings.ToValidUTF8(string(text), "?"), "unnamed")
	family := event.RangeFamily(name)
	members, known := t.families[family]
	if !known && len(t.families) == maxRangeNames {
		return "other"
	}
	if members == maxFamilyMembers || len(t.names) == maxRangeNames {
		t.families[family] = members
		return family
	}
	t.families[family], t.names[string(text)] = members+1, name
	return name
}

func (t *rangeTable) path(outer *rangePath, name string) *rangePath {
	if outer != nil && outer.name == name {
		return outer
	}
	if outer != nil && outer.depth == maxRangeDepth {
		outer = outer.outer
	}
	key := rangePath{outer, name, 1}
	if outer != nil {
		key.depth = outer.depth + 1
	}
	if t.paths[key] == nil {
		if outer != nil && len(t.paths) >= maxRangePaths {
			return t.path(nil, name)
		}
		t.paths[key] = new(key)
	}
	return t.paths[key]
}

// openRange is a range that has begun. A list of them is in the order of that.
type openRange struct {
	id     uint64 // its domain, if it was pushed
	name   string
	path   *rangePath
	chosen bool
}

func innermost(open []openRange) *rangePath {
	if len(open) == 0 {
		return nil
	}
	return open[len(open)-1].path
}

func (t *thread) addMark(mark *shared.MarkRecord, name []byte) bool {
	if !t.plausible(mark.Time) {
		return false
	}
	change := moment{process: t.process.id, time: mark.Time}
	switch mark.Kind {
	case shared.MarkPush:
		t.pushed = t.beginRange(t.pushed, mark, name)
		return true
	case shared.MarkPop:
		t.pushed = t.endRange(t.pushed, mark)
		return true
	case shared.MarkStart:
		// Starting the profiler twice is starting it once.
		t.started = t.beginRange(t.endRange(t.started, mark), mark, name)
		change.ranges = innermost(t.started)
	case shared.MarkEnd:
		t.started = t.endRange(t.started, mark)
		change.ranges = innermost(t.started)
	case shared.MarkBackward:
		change.backward = t.callSite(shared.Site{Stack: mark.Site.Stack, Python: mark.Site.Python})
	default:
		return false
	}
	t.marksProcess, t.raw.moments = true, append(t.raw.moments, change)
	return true
}

func (t *thread) beginRange(open []openRange, mark *shared.MarkRecord, text []byte) []openRange {
	// A program that never ends its ranges loses the oldest.
	if len(open) == maxOpenRanges {
		t.window.leave(open[:maxOpenRanges/2], mark.Time, t.raw)
		open = slices.Delete(open, 0, maxOpenRanges/2)
	}
	name := t.ranges.name(text)
	if mark.Chosen != 0 {
		t.window.enter(mark.Time, t.raw)
	}
	return append(open, openRange{mark.Id, name, t.ranges.path(innermost(open), name), mark.Chosen != 0})
}

func (t *thread) endRange(open []openRange, mark *shared.MarkRecord) []openRange {
	for i, candidate := range slices.Backward(open) {
		if candidate.id != mark.Id {
			continue
		}
		t.window.leave(open[i:i+1], mark.Time, t.raw)
		open = slices.Delete(open, i, i+1)
		// Ranges of different domains or threads need not nest.
		for ; i < len(open); i++ {
			open[i].path = t.ranges.path(innermost(open[:i]), open[i].name)
		}
		break
	}
	return open
}
