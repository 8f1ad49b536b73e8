package pprofout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// labelReader undoes labelTable.
type labelReader struct {
	to            *run.Builder
	reasons       map[string]event.Reason
	states        map[string]event.State
	phases        map[string]attribution.Phase
	vias          map[string]attribution.Via
	streams       map[string]attribution.StreamLabel
	devices       map[string]event.DeviceID
	sites, groups map[string]int32
}

func newLabelReader(p *profile.Profile, to *run.Builder) *labelReader {
	r := &labelReader{
		to: to, reasons: byName(event.Reason.String, event.ReasonCount), vias: byName(attribution.Via.String, attribution.ViaWholeDevice+1),
		states: byName(event.State.String, event.Blocked+1), phases: inverse(phaseNames), streams: byName(attribution.StreamLabel.String, attribution.OtherStreams+1),
		devices: map[string]event.DeviceID{}, sites: numberLabels(p, LabelSite), groups: numberLabels(p, LabelTogether),
	}
	for i, device := range to.Devices {
		r.devices[device.Label] = event.DeviceID(i + 1)
	}
	r.devices[""] = 0
	return r
}

func byName[Value ~uint8](name func(Value) string, count Value) map[string]Value {
	values := map[string]Value{}
	for value := range count {
		values[name(value)] = value
	}
	return values
}

func inverse[Value comparable](names map[Value]string) map[string]Value {
	values := map[string]Value{}
	for value, name := range names {
		values[name] = value
	}
	return values
}

// numberLabels numbers the values of a label in their order. A released merge has "w3@2"
// for a site of its second run.
func numberLabels(p *profile.Profile, key string) map[string]int32 {
	numbers := map[string]int32{}
	for _, sample := range p.Sample {
		if values := sample.Label[key]; len(values) > 0 {
			numbers[values[0]] = 0
		}
	}
	for i, value := range slices.SortedFunc(maps.Keys(numbers), func(a, b string) int {
		a, runOfA, _ := strings.Cut(a, "@")
		b, runOfB, _ := strings.Cut(b, "@")
		return cmp.Or(cmp.Compare(runOfA, runOfB), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}) {
		numbers[value] = int32(i + 1)
	}
	return numbers
}

func (r *labelReader) read(labels map[string][]string) (key run.Key) {
	label := func(key string) string { return event.Entry(labels[key], uint32(1)) }
	key.Reason, key.State, key.Phase = r.reasons[label(LabelReason)], r.states[label(LabelState)], r.phases[label(LabelPhase)]
	key.Via, key.Stream, key.Device = r.vias[label(LabelVia)], r.streams[label(LabelStream)], r.device(label(LabelGPU))
	key.Site, key.Together = r.sites[label(LabelSite)], r.groups[label(LabelTogether)]
	key.Group = r.to.Threads(event.Group{Process: label(LabelProcess), Thread: label(LabelThread), Rank: label(LabelRank)})
	return key
}

func (r *labelReader) device(label string) event.DeviceID {
	if _, known := r.devices[label]; !known {
		r.to.Devices = append(r.to.Devices, run.DeviceTime{Device: event.Device{Label: label}})
		r.devices[label] = event.DeviceID(len(r.to.Devices))
	}
	return r.devices[label]
}
