package html

import (
	"github.com/google/pprof/profile"

	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/sites"
	"gpublame/pprofout"
)

// mostNodes bounds the size of the page, whatever that of the profile.
const mostNodes = 20_000

// flame is what flame.js draws.
type flame struct {
	Types  []sampleType `json:"types"`
	Chosen string       `json:"chosen"`
	// Some samples are left out of the verdict, so the user may choose.
	Phased bool    `json:"phased"`
	Frames []frame `json:"frames"`
	Brief  tree    `json:"brief"` // without the inner frames of libraries
	Full   tree    `json:"full"`
}

type sampleType struct {
	Name    string `json:"name"`
	Unit    string `json:"unit"`
	Meaning string `json:"meaning"`
}

// sampleTypes are in the order of the page's menu.
func sampleTypes() []sampleType {
	return []sampleType{
		{Name: pprofout.TypeWait, Meaning: "where the host waits, and for what"},
		{Name: pprofout.TypeWaitCause, Meaning: "where the awaited work was launched"},
		{Name: pprofout.TypeGain, Meaning: "what removing a wait would save"},
		{Name: pprofout.TypeGPUIdle, Meaning: "what the host does while the GPU idles"},
		{Name: pprofout.TypeGPUTime, Meaning: "GPU time, by launch"},
		{Name: pprofout.TypeHostTime, Meaning: "host time outside waits"},
		{Name: pprofout.TypeSyncs, Meaning: "how often the host syncs"},
		{Name: pprofout.TypeGaps, Meaning: "how often the GPU idles"},
		{Name: pprofout.TypeLaunches, Meaning: "how often work is launched"},
		{Name: pprofout.TypeCopied, Meaning: "bytes copied"},
	}
}

func newFlame(r *diagnosis.Report, p *profile.Profile, mine []string) flame {
	f := flame{Chosen: r.TellingSampleType()}
	var columns []int
	for _, t := range sampleTypes() {
		if i := pprofout.Column(p, t.Name); i >= 0 {
			t.Unit = p.SampleType[i].Unit
			f.Types, columns = append(f.Types, t), append(columns, i)
		}
	}

	finder, frames := sites.NewFinder(mine), newFrameTable()
	brief, full := newTreeBuilder(len(columns)), newTreeBuilder(len(columns))
	var stack sites.Stack
	var path []frameID
	values := make([]int64, len(columns))
	for _, sample := range p.Sample {
		for i, column := range columns {
			values[i] = sample.Value[column]
		}
		leftOut := r.Verdict.Repeats && len(sample.Label[pprofout.LabelPhase]) > 0
		f.Phased = f.Phased || leftOut
		stack = finder.Append(stack[:0], sample.Location)
		path = frames.appendPath(path[:0], stack)
		full.add(path, values, leftOut)
		brief.add(frames.shorten(path), values, leftOut)
	}
	f.Brief, f.Full = brief.finish(mostNodes), full.finish(mostNodes)
	f.Frames = frames.keepUsed(&f.Brief, &f.Full)
	return f
}
