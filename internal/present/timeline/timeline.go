// Package timeline turns a recording into a gzipped Perfetto trace: CUDA calls and
// waits by thread, GPU work by stream, and arrows from launch to work to wait. It
// streams, so its memory does not grow with the length of a run.
package timeline

import (
	"bufio"
	"cmp"
	"io"

	"github.com/klauspost/compress/gzip"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/run/source"
)

// Summary says what a trace holds, and what it lacks.
type Summary struct {
	Calls, Work, Waits int64
	Untimed            int64 // GPU work that is not drawn, because its times are not known
	Truncated          bool  // the recording stops before its end
	Notices            []string
	Losses             []event.Loss
}

// Options say what to draw.
type Options struct {
	Mine       []string // as in diagnosis.Options
	OnlyWindow bool     // leave out the calls and the work outside the window
}

// Write reads a source, and writes its trace.
func Write(out io.Writer, reader source.Source, options Options) (Summary, error) {
	// Compressing is a third of the work, so it gets a core of its own.
	from, to := io.Pipe()
	compressed := make(chan error)
	go func() {
		err := compress(out, from)
		_ = from.CloseWithError(err)
		compressed <- err
	}()
	summary, err := draw(to, reader, options)
	_ = to.CloseWithError(err)
	return summary, cmp.Or(err, <-compressed)
}

func compress(out io.Writer, in io.Reader) error {
	// The compressor writes a few hundred bytes at a time.
	buffered := bufio.NewWriterSize(out, blockSize)
	compressor, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	// With room for a whole block, the writer need not wait while it is compressed.
	if _, err := io.CopyBuffer(compressor, in, make([]byte, 2*blockSize)); err != nil {
		return err
	}
	return cmp.Or(compressor.Close(), buffered.Flush())
}

func draw(out io.Writer, reader source.Source, options Options) (Summary, error) {
	d := newDrawing(newTrace(out), options.Mine)
	d.onlyWindow = options.OnlyWindow
	engine := attribution.New(attribution.CriticalPath)
	engine.Observe(d)
	engine.SkipGain()
	var turns keptTurns
	defer turns.close()
	engine.FindLoops(&d.catalog).Watch(loops.AllLoops, turns.add)
	for chunk := range reader.Chunks {
		d.introduce(chunk)
		engine.Add(&chunk.Events)
		if d.trace.err != nil {
			break
		}
	}
	var err error
	if d.Truncated, err = reader.Result(); err != nil {
		return Summary{}, err
	}
	found := engine.Finish().Loops
	d.drawCall()
	d.finishHosts()
	d.Notices = d.names.finder.Unmatched()
	if len(found) > 0 {
		if err := d.drawSteps(&turns, found[0].ID); err != nil {
			d.Notices = append(d.Notices, "The steps are not marked, for lack of a temporary file: "+err.Error())
		}
	}
	return d.Summary, d.trace.flush()
}
