package pprofout

import (
	"strconv"
	"strings"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// The keys of the labels.
const (
	LabelReason  = "reason"
	LabelState   = "state"
	LabelGPU     = "gpu"
	LabelStream  = "stream"
	LabelRank    = "rank"
	LabelThread  = "thread"
	LabelProcess = "process"
	LabelPhase   = "phase"
	LabelVia     = "via"
	// LabelSite ties the wait_cause samples of a large wait to its other samples.
	// Sites that mask each other are numbered in the order that they are reached.
	LabelSite = "site"
	// LabelTogether names a group of sync points that mask each other.
	LabelTogether = "together"
	// LabelRange has a value for each range around a sample, outermost first.
	LabelRange = "range"
)

// The repeating phase has no label.
var phaseNames = map[attribution.Phase]string{attribution.OneOff: "one_off", attribution.AwaitingRequest: "pause"}

// LabelNames returns the keys of all labels.
func LabelNames() []string {
	return []string{
		LabelReason, LabelState, LabelGPU, LabelStream, LabelRank, LabelThread, LabelProcess,
		LabelPhase, LabelVia, LabelSite, LabelTogether, LabelRange,
	}
}

// labelTable gives rows that show the same labels the same map.
type labelTable struct {
	run  *run.Run
	sets map[labelKey]map[string][]string
}

type labelKey struct {
	run.Key // with no stacks and no leaf
	ranges  string
}

func newLabelTable(r *run.Run) *labelTable { return &labelTable{r, map[labelKey]map[string][]string{}} }

func (t *labelTable) of(key run.Key) map[string][]string {
	ranges := event.Entry(t.run.Catalog.Stacks, key.Stack).Ranges
	key.Stack, key.Captured, key.Meanwhile, key.Leaf = 0, 0, 0, event.Leaf{}
	id := labelKey{key, strings.Join(ranges, "\x00")}
	if t.sets[id] != nil {
		return t.sets[id]
	}
	group, labels := t.run.Group(key.Group), map[string][]string{}
	for label, value := range map[string]string{
		LabelReason: key.Reason.String(), LabelState: key.State.String(), LabelPhase: phaseNames[key.Phase], LabelVia: key.Via.String(),
		LabelGPU: event.Entry(t.run.Devices, key.Device).Label, LabelStream: key.Stream.String(),
		LabelRank: group.Rank, LabelThread: group.Thread, LabelProcess: group.Process,
		LabelSite: numbered("w", key.Site), LabelTogether: numbered("g", key.Together),
	} {
		if value != "" {
			labels[label] = []string{value}
		}
	}
	if len(ranges) > 0 {
		labels[LabelRange] = ranges
	}
	t.sets[id] = labels
	return labels
}

func numbered(initial string, number int32) string {
	if number == 0 {
		return ""
	}
	return initial + strconv.Itoa(int(number))
}
