package e2e

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"gpublame/attribution"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/text"
	"gpublame/internal/run/analysis"
	"gpublame/internal/run/source"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// BenchmarkCommands times the commands that read a run, through the binary, and gives
// their processor time and peak memory. docs/reference/speed.md has the results.
func BenchmarkCommands(b *testing.B) {
	b.Run("none", func(b *testing.B) {
		harness.Gpublame(b, "demo").Succeed() // fills the cache
		timeCommands(b, b.TempDir(), "skiplist", "demo")
	})
	for _, input := range []string{"two_items", "threads", "stacks", "long"} {
		b.Run(input, func(b *testing.B) {
			folder := folderWithRecording(b, input)
			harness.Gpublame(b, "report", "--format", "pprof", "-o", "run.pb.gz", "run.rec").In(folder).Succeed()
			harness.Gpublame(b, "report", "--format", "pprof", "-o", "copy.pb.gz", "run.pb.gz").In(folder).Succeed() // a file that is named twice counts once
			timeCommands(b, folder,
				"pprof -top run.pb.gz", "report run.pb.gz", "report --format json -o out run.pb.gz", "report --format html -o out run.pb.gz",
				"report --base run.pb.gz run.pb.gz", "report run.pb.gz copy.pb.gz", "check --base run.pb.gz run.pb.gz",
				"view --no-browser run.pb.gz", "view --no-browser --sample gpu_time run.pb.gz",
				"report run.rec", "report --format pprof -o out run.rec", "whatif run.rec", "whatif --kernel *=2 run.rec", "timeline -o out run.rec")
		})
	}
}

// folderWithRecording puts a made-up job, or else a real recording, into run.rec.
func folderWithRecording(b *testing.B, name string) string {
	folder := b.TempDir()
	job, isMadeUp := map[string]madeup.Job{
		"model":   {Threads: 1, Stacks: 2000, Events: 3_000_000},
		"threads": {Threads: 1000, Stacks: 2000, Events: 3_000_000},
		"stacks":  {Threads: 1, Stacks: 50_000, Events: 3_000_000},
		"long":    {Threads: 1, Stacks: 2000, Events: 30_000_000},
	}[name]
	var err error
	if path := filepath.Join(folder, "run.rec"); isMadeUp {
		err = writeTo(path, job.Record)
	} else {
		err = os.Symlink(harness.Path(b, "testdata", "recordings", name+".rec"), path)
	}
	if err != nil {
		b.Fatal(err)
	}
	return folder
}

// BenchmarkAfterExit times what record has left to do once it has the last event: the
// profile and the report. The targets for PyTorch are 0.5 s and 1 MB.
func BenchmarkAfterExit(b *testing.B) {
	for _, input := range []string{"two_items", "boolean_mask", "starved_loader", "model", "threads", "stacks"} {
		b.Run(input, func(b *testing.B) {
			events, err := os.ReadFile(filepath.Join(folderWithRecording(b, input), "run.rec"))
			if err != nil {
				b.Fatal(err)
			}
			var written bytes.Buffer
			for b.Loop() {
				b.StopTimer()
				a := analysis.New(attribution.CriticalPath)
				chunks, err := source.Open(bytes.NewReader(events))
				if err == nil {
					err = a.ReadSource(chunks)
				}
				if err != nil {
					b.Fatal(err)
				}
				written.Reset()
				b.StartTimer()
				r := a.Run()
				err = errors.Join(pprofout.Write(&written, pprofout.Encode(r)), text.Write(io.Discard, diagnosis.Analyze(r, diagnosis.Options{}), screen.Of(io.Discard)))
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(written.Len())/1e6, "profile-MB")
		})
	}
}

func timeCommands(b *testing.B, folder string, lines ...string) {
	for _, line := range lines {
		b.Run(line, func(b *testing.B) {
			program, arguments := harness.Binary(b), strings.Fields(line)
			if arguments[0] == "pprof" {
				program, arguments = pprofTool(b), arguments[1:]
			}
			// A child's peak memory starts at its parent's.
			debug.FreeOSMemory()
			_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
			var seconds, peakKB float64
			for b.Loop() {
				_ = os.Remove(filepath.Join(folder, "out")) // no command replaces a file of another kind
				command := harness.Bare(b, program, arguments...).In(folder)
				if arguments[0] == "view" {
					fetchFirstPage(b, command)
				} else {
					command.Timed()
				}
				state := command.ProcessState
				seconds += (state.UserTime() + state.SystemTime()).Seconds()
				peakKB = max(peakKB, float64(state.SysUsage().(*syscall.Rusage).Maxrss))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "wall-s")
			b.ReportMetric(seconds/float64(b.N), "cpu-s")
			b.ReportMetric(peakKB/1024, "peak-MB")
			if info, err := os.Stat(filepath.Join(folder, "out")); err == nil && strings.Contains(line, "-o out") {
				b.ReportMetric(float64(info.Size())/1e6, "output-MB")
			}
		})
	}
}

// pprofTool returns the program that 'go tool pprof' runs.
func pprofTool(b *testing.B) string {
	path, err := exec.Command("go", "tool", "-n", "pprof").Output()
	if err != nil {
		b.Skip("no pprof:", err)
	}
	return strings.TrimSpace(string(path))
}

// fetchFirstPage runs 'view' until it has served its flame graph.
func fetchFirstPage(b *testing.B, view *harness.Command) {
	stdout := view.StartReading()
	defer view.Wait()
	defer func() { _ = view.Process.Kill() }()
	address, _ := stdout.ReadString('\n')
	page, err := http.Get(strings.TrimSpace(address))
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = page.Body.Close() }()
	if _, err := io.Copy(io.Discard, page.Body); err != nil || page.StatusCode != http.StatusOK {
		b.Fatalf("status %s, error %v", page.Status, err)
	}
}
