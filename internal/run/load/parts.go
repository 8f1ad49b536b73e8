package load

import (
	"io"
	"math"

	"gpublame/attribution/loops"
	"gpublame/internal/run/source"
	"gpublame/internal/run/window"
)

// commonTime returns the time that all files with collectives cover, or nil if no collective lies outside it.
func commonTime(files []*jobFile, offsets []int64) *loops.Span {
	var from, to, firstLeft, lastCame int64 = 0, math.MaxInt64, math.MaxInt64, 0
	for i, f := range files {
		if offset := offsets[i]; f.lastCame != 0 {
			from, to = max(from, f.Start+offset), min(to, f.End+offset)
			firstLeft, lastCame = min(firstLeft, f.firstLeft+offset), max(lastCame, f.lastCame+offset)
		}
	}
	if from >= to || firstLeft >= from && lastCame <= to {
		return nil
	}
	return &loops.Span{Start: from, End: to}
}

// IsCut says whether the files begin or end at different collectives.
func (j *Job) IsCut() bool { return j.common != nil }

// ReadParts is Read for only the time that all files cover, if they are cut. It hands them to use as a
// source.Series, which keeps the processor's cache warm, unless a choice must be made of all at once.
func (j *Job) ReadParts(doing string, use func(source.Source) error) error {
	useCommon := func(in source.Source) error { return use(window.Choice{}.Within(j.common).Apply(in)) }
	if len(j.Paths) == 1 || j.choice.IsSet() {
		return j.Read(doing, useCommon)
	}
	return withProgress(j.Paths, doing+" "+j.Name(), func(files []io.Reader) error {
		var series source.Series
		for i, file := range files {
			part, err := j.open(i, file)
			if err == nil {
				err = useCommon(series.Next(part))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
