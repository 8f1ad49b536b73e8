package service

import (
	"fmt"
	"time"

	"gpublame/internal/platform/outfile"
	"gpublame/internal/run/analysis"
)

// ShortestPeriod is the least that Options.Every may be.
const ShortestPeriod = 100 * time.Millisecond

// periods cuts a run at regular boundaries. While their files cannot be written, the
// latest period goes on growing, so that nothing is lost and memory stays flat.
type periods struct {
	start, length int64
	analysis      *analysis.Analysis
	current       *analysis.Period
	currentStart  int64
	writer        *periodWriter
}

func newPeriods(options Options, output string) (*periods, error) {
	if !outfile.IsPlain(output) {
		return nil, fmt.Errorf("--every names its files after -o, and %q is no name of an ordinary file; write one such as profiles/app.pb.gz", output)
	}
	writer := newPeriodWriter(output, options.Retain)
	return &periods{length: int64(options.Every), writer: writer}, outfile.Probe(writer.freeName(time.Now()))
}

func (p *periods) begin(run *analysis.Analysis, start int64) {
	p.analysis, p.start, p.current, p.currentStart = run, start, run.BeginPeriod(), start
	p.writer.start()
}

// latestBoundary skips those that gpublame slept through.
func (p *periods) latestBoundary(now int64) int64 {
	if now-p.start < p.length {
		return 0
	}
	return now - (now-p.start)%p.length
}

func (p *periods) reach(boundary int64) {
	if boundary == p.latestBoundary(boundary) && p.writer.hasRoom() {
		p.end()
		p.current, p.currentStart = p.analysis.BeginPeriod(), boundary
	}
}

// end leaves out a period in which the window stayed closed: such ones would push the others out.
func (p *periods) end() {
	if snapshot := p.current.End(); snapshot.WasRecorded() {
		p.writer.put(snapshot)
	}
}

func (p *periods) finish() (Files, error) {
	p.end()
	return p.writer.finish()
}
