package pprofout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// Decode returns the run of a valid profile that Encode made, in this or an earlier version.
func Decode(p *profile.Profile) (*run.Run, error) {
	totals, err := ReadTotals(p)
	if err != nil {
		return nil, err
	}
	d := &decoder{frames: make(map[*profile.Location]decodedFrame, len(p.Location)), byID: make([]decodedFrame, len(p.Location)+1)}
	d.Totals, d.LacksGPUValues = totals, Column(p, TypeGPUTime) < 0
	d.Expect(len(p.Sample), len(p.Location))
	labels := newLabelReader(p, &d.Builder)
	types := sampleTypes(false)
	columns := make([]int, len(types))
	for i, t := range types {
		columns[i] = Column(p, t.Name)
	}
	values := new(attribution.Values)
	for _, sample := range p.Sample {
		for i, column := range columns {
			if column >= 0 {
				*types[i].Value(values) = sample.Value[column]
			}
		}
		if i := slices.IndexFunc(sample.Value, func(value int64) bool { return value < 0 || value > run.MostTotal }); i >= 0 {
			return nil, fmt.Errorf("corrupt profile: a value of %.40q is %d", p.SampleType[i].Type, sample.Value[i])
		}
		key := labels.read(sample.Label)
		d.readStack(&key, sample.Location, sample.Label[LabelRange])
		d.Add(key, values)
	}
	r := d.Finish()
	return r, r.CheckSize()
}

type decoder struct {
	run.Builder
	frames  map[*profile.Location]decodedFrame
	byID    []decodedFrame // in front of frames, which is several times slower
	scratch []event.LocationID
}

// decodedFrame is a location, a leaf, or a frame that joins or ends stacks.
type decodedFrame struct {
	from     *profile.Location
	location event.LocationID
	leaf     event.Leaf
	joint    string
}

// readStack undoes appendRow.
func (d *decoder) readStack(key *run.Key, locations []*profile.Location, ranges []string) {
	stack, hasLaunch := event.Stack{Locations: d.scratch[:0]}, true
	for _, location := range locations {
		switch frame := d.frame(location); {
		case frame.location != 0:
			stack.Locations = append(stack.Locations, frame.location)
		case frame.joint == "":
			key.Leaf = frame.leaf
		case frame.joint == event.FrameTruncated:
			stack.Truncated = true
		case frame.joint == event.FrameUnknownLaunch:
			hasLaunch = false
		case frame.joint == event.FrameMeanwhile:
			key.Meanwhile, stack = d.Stack(stack), event.Stack{Locations: stack.Locations[:0]}
		default:
			key.Captured, stack = d.Stack(stack), event.Stack{Locations: stack.Locations[:0]}
		}
	}
	if d.scratch, stack.Ranges = stack.Locations, ranges; hasLaunch {
		key.Stack = d.Stack(stack)
	}
}

func (d *decoder) frame(location *profile.Location) *decodedFrame {
	slot := &d.byID[location.ID%uint64(len(d.byID))]
	if slot.from != location {
		if _, known := d.frames[location]; !known {
			d.frames[location] = d.readFrame(location)
		}
		*slot = d.frames[location]
	}
	return slot
}

func (d *decoder) readFrame(from *profile.Location) decodedFrame {
	location, library := event.Location{Address: from.Address}, ""
	if from.Mapping != nil {
		location.Module, library = d.Module(event.Module{Path: from.Mapping.File, BuildID: from.Mapping.BuildID}), from.Mapping.File
	}
	for _, line := range from.Line {
		f := line.Function
		location.Lines = append(location.Lines, event.Line{Function: withoutOrigin(f, library), SystemName: f.SystemName, File: f.Filename, Line: line.Line})
	}
	if len(location.Lines) == 0 {
		location.Lines = []event.Line{{Function: "?"}}
	}
	if line := location.Lines[0]; location.Kind() == event.RemarkFrame {
		if slices.Contains([]string{event.FrameMeanwhile, event.FrameCaptured, event.FrameTruncated, event.FrameUnknownLaunch}, line.Function) {
			return decodedFrame{from: from, joint: line.Function}
		}
		if leaf := d.readLeaf(line); leaf.Kind != event.NoLeaf {
			return decodedFrame{from: from, leaf: leaf}
		}
	}
	return decodedFrame{from: from, location: d.Location(location)}
}

// readLeaf undoes Leaf.Frame. Only a kernel has a symbol, so one may be called "copy".
func (d *decoder) readLeaf(line event.Line) (leaf event.Leaf) {
	work, isTimed := strings.CutPrefix(line.Function, "[gpu] ")
	after, isUntimed := strings.CutPrefix(line.Function, "[after ")
	switch {
	case isTimed:
		leaf.Kind = event.GPUWork
	case after == "graph]" && line.SystemName == "":
		return event.Leaf{Kind: event.GraphWork}
	case isUntimed:
		leaf.Kind, work = event.After, strings.TrimSuffix(after, "]")
	default:
		return event.Leaf{Kind: leafKinds[line.Function]}
	}
	if kind, isKind := workKinds[work]; isKind && line.SystemName == "" {
		leaf.Work = kind
	} else {
		leaf.Kernel = d.Kernel(event.Kernel{Name: work, SystemName: line.SystemName})
	}
	return leaf
}

var leafKinds, workKinds = inverse(event.LeafFrames), inverse(event.WorkNames)
