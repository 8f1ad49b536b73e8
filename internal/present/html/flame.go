package html

import (
	"gpublame/attribution"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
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

func newFlame(r *diagnosis.Report, of *run.Run, mine []string) flame {
	f := flame{Chosen: r.TellingSampleType()}
	var measures []pprofout.SampleType
	for _, t := range sampleTypes() {
		if measure, has := pprofout.SampleTypeOf(of, t.Name); has {
			t.Unit = measure.Unit
			f.Types, measures = append(f.Types, t), append(measures, measure)
		}
	}

	frames := newFrameTable(&of.Catalog, mine)
	brief, full := newTreeBuilder(len(measures)), newTreeBuilder(len(measures))
	var path []frameID
	values := make([]int64, len(measures))
	for i := range of.Rows {
		row := &of.Rows[i]
		for i, measure := range measures {
			values[i] = *measure.Value(&row.Values)
		}
		leftOut := r.Verdict.Repeats && row.Phase != attribution.Repeating
		f.Phased = f.Phased || leftOut
		path = frames.appendRow(path[:0], row.Key)
		full.add(path, values, leftOut)
		brief.add(frames.shorten(path), values, leftOut)
	}
	f.Brief, f.Full = brief.finish(mostNodes), full.finish(mostNodes)
	f.Frames = frames.keepUsed(&f.Brief, &f.Full)
	return f
}
