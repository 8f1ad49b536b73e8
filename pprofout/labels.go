package pprofout

import (
	"regexp"
	"strconv"
	"strings"

	"gpublame/attribution"
	"gpublame/attribution/event"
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

// The values of LabelState, LabelPhase and LabelVia. The repeating phase and a direct
// dependence have no label.
const (
	StateRunning     = "running"
	StateRunnable    = "runnable"
	StateBlocked     = "blocked"
	PhaseOneOff      = "one_off"
	PhasePause       = "pause"
	ViaDefaultStream = "default_stream"
	ViaWholeDevice   = "whole_device"
)

// labelValues holds the value of each label, in the order of labelKeys.
type labelValues [11]string

func labelKeys() labelValues {
	return labelValues{
		LabelReason, LabelState, LabelGPU, LabelStream, LabelRank, LabelThread, LabelProcess,
		LabelPhase, LabelVia, LabelSite, LabelTogether,
	}
}

// LabelNames returns the keys of all labels.
func LabelNames() []string {
	keys := labelKeys()
	return append(keys[:], LabelRange)
}

type labelSet struct {
	id     uint64
	labels map[string][]string
}

// labelTable gives rows that show the same labels the same set.
type labelTable struct {
	groups  []event.Group // by GroupID, 0 included
	devices []string      // by DeviceID, 0 included
	ranges  []string      // by StackID, 0 included; joined by rangeSeparator
	waiters map[event.StackID]waiterLabels
	sets    map[labelSetKey]labelSet
}

type labelSetKey struct {
	values labelValues
	ranges string
}

func newLabelTable(catalog *event.Catalog, blame *attribution.Blame) *labelTable {
	t := &labelTable{
		groups: []event.Group{{}}, devices: []string{""}, ranges: shownRanges(catalog.Stacks),
		waiters: labelWaiters(blame), sets: map[labelSetKey]labelSet{},
	}
	for _, g := range catalog.Groups {
		t.groups = append(t.groups, event.Group{
			Process: filterable(LabelProcess, g.Process),
			Thread:  filterable(LabelThread, g.Thread),
			Rank:    filterable(LabelRank, g.Rank),
		})
	}
	for _, d := range catalog.Devices {
		t.devices = append(t.devices, filterable(LabelGPU, d.Label))
	}
	return t
}

func (t *labelTable) of(key attribution.Key) labelSet {
	group := &t.groups[key.Group]
	waiter := t.waiters[waiterOf(key)]
	values := labelValues{
		key.Reason.String(), stateName(key.State), t.devices[key.Device], StreamName(key.Stream),
		group.Rank, group.Thread, group.Process,
		phaseName(key.Phase), viaName(key.Via), waiter.site, waiter.together,
	}
	ranges := t.ranges[key.Stack]
	set, ok := t.sets[labelSetKey{values, ranges}]
	if !ok {
		set = labelSet{id: uint64(len(t.sets)), labels: map[string][]string{}}
		for i, label := range labelKeys() {
			if values[i] != "" {
				set.labels[label] = []string{values[i]}
			}
		}
		if ranges != "" {
			set.labels[LabelRange] = strings.Split(ranges, rangeSeparator)
		}
		t.sets[labelSetKey{values, ranges}] = set
	}
	return set
}

func stateName(state event.State) string {
	switch state {
	case event.Running:
		return StateRunning
	case event.Runnable:
		return StateRunnable
	case event.Blocked:
		return StateBlocked
	}
	return ""
}

func phaseName(phase attribution.Phase) string {
	switch phase {
	case attribution.OneOff:
		return PhaseOneOff
	case attribution.AwaitingRequest:
		return PhasePause
	}
	return ""
}

func viaName(via attribution.Via) string {
	switch via {
	case attribution.ViaDefaultStream:
		return ViaDefaultStream
	case attribution.ViaWholeDevice:
		return ViaWholeDevice
	}
	return ""
}

// StreamName is the value of LabelStream, or "" for no stream.
func StreamName(stream attribution.StreamLabel) string {
	switch stream {
	case 0:
		return ""
	case attribution.OtherStreams:
		return "other"
	}
	return "s" + strconv.Itoa(int(stream)-1)
}

const quantity = `[+-]?\d+[[:alpha:]]*`

var (
	// pprof's tag filters take "3", "7z", ":3", "3:" and "1:2" for numeric ranges.
	numericRange = regexp.MustCompile(`^(:?` + quantity + `|` + quantity + `:(` + quantity + `)?)$`)
	// They panic on a run of digits that overflows an int64, wherever it stands.
	longNumber = regexp.MustCompile(`(\d{17})(\d\d)`)
)

// filterable returns a value that pprof's tag filters read as text. One that
// looks like a number gets the first letter of its key in front.
func filterable(key, value string) string {
	value = event.Printable(value)
	for longNumber.MatchString(value) {
		value = longNumber.ReplaceAllString(value, "${1}_$2")
	}
	if numericRange.MatchString(value) {
		return key[:1] + value
	}
	return value
}
