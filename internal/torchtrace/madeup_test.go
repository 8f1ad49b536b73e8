package torchtrace_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/recording"
	"gpublame/internal/run"
	"gpublame/internal/run/analysis"
	"gpublame/internal/torchtrace"
)

const us = time.Microsecond

// madeUp is a trace laid out as Kineto does it. Times are in microseconds.
type madeUp struct {
	events      []string
	correlation int
	thread      int
}

func (m *madeUp) add(category, name string, start, end int, arguments string) {
	m.events = append(m.events, fmt.Sprintf("  {\n    \"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": 1, \"tid\": %d,\n    \"ts\": %d, \"dur\": %d,\n    \"args\": {\n      %s\n    }\n  }",
		category, name, 1+m.thread, 1_700_000_000_000_000+start, end-start, arguments))
}

func (m *madeUp) python(name string, start, end int) { m.add("python_function", name, start, end, "") }

func (m *madeUp) call(name string, start, end int) {
	m.correlation++
	m.add("cuda_runtime", name, start, end, fmt.Sprintf(`"correlation": %d`, m.correlation))
}

// work belongs to the latest call.
func (m *madeUp) work(category, name string, stream, start, end int) {
	m.add(category, name, start, end, fmt.Sprintf(`"device": 0, "stream": %d, "correlation": %d, "bytes": 4, "blocks per SM": 0.5`, stream, m.correlation))
}

func (m *madeUp) launch(kernel string, stream, at, start, end int) {
	m.call("cudaLaunchKernel", at, at+5)
	m.work("kernel", kernel, stream, start, end)
}

func (m *madeUp) String() string {
	return "{\n  \"schemaVersion\": 1,\n  \"traceEvents\": [\n" + strings.Join(m.events, ",\n") + "\n  ]\n}\n"
}

// convert writes the chunks of a trace as a recording, whose reader checks them.
func convert(t testing.TB, trace io.Reader) (*bytes.Buffer, error) {
	t.Helper()
	reader, err := torchtrace.NewReader(trace)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	writer, err := recording.NewWriter(&file)
	for chunk := range reader.Chunks {
		if err == nil {
			err = writer.Write(chunk)
		}
	}
	if err != nil || writer.Close() != nil {
		t.Fatalf("the chunks cannot be written: %v", err)
	}
	return &file, nil
}

func replay(t testing.TB, trace string) *run.Run {
	t.Helper()
	file, err := convert(t, strings.NewReader(trace))
	if err != nil {
		t.Fatal(err)
	}
	r, err := analysis.Replay(file, attribution.CriticalPath)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func report(r *run.Run) *diagnosis.Report { return diagnosis.Analyze(r, diagnosis.Options{}) }

// waitsByWork is how long threads waited for each piece of work.
func waitsByWork(r *run.Run) map[string]time.Duration {
	waits := map[string]time.Duration{}
	for _, row := range r.Rows {
		if row.Leaf.IsWork() && row.Wait > 0 {
			waits[row.Leaf.WorkName(event.Entry(r.Catalog.Kernels, row.Leaf.Kernel).Name)] += time.Duration(row.Wait)
		}
	}
	return waits
}

// idleUnder is the idle time whose host stack has a function.
func idleUnder(r *run.Run, function string) (idle time.Duration) {
	for _, row := range r.Rows {
		for _, location := range event.Entry(r.Catalog.Stacks, row.Stack).Locations {
			if r.Catalog.Locations[location-1].Lines[0].Function == function {
				idle += time.Duration(row.GPUIdle)
				break
			}
		}
	}
	return idle
}
