package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/collective"
	"gpublame/internal/run"
	"gpublame/internal/run/analysis"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// withLogs gives profiles the full logs of a long sharded job, with a clock for each eight ranks.
func withLogs(t testing.TB) func(rank int, p *profile.Profile) {
	const ranks = 16
	var recording bytes.Buffer
	if err := (madeup.Cluster{Ranks: ranks, Steps: 1000, Step: madeup.Sharded(ranks, madeup.LateHost(5, 8)), Jitter: 0.02}).Run().Record(&recording); err != nil {
		t.Fatal(err)
	}
	job, err := analysis.Replay(&recording, attribution.CriticalPath)
	if err != nil {
		t.Fatal(err)
	}
	return func(rank int, p *profile.Profile) {
		totals, err := pprofout.ReadTotals(p)
		if err != nil {
			t.Fatal(err)
		}
		log := job.Collectives[slices.IndexFunc(job.Collectives, func(l collective.Log) bool { return l.Rank == fmt.Sprint("r", rank%ranks) })]
		host := int64(rank / 8)
		log.Rank, log.Epoch = fmt.Sprint("r", rank), log.Epoch-host*1e9+host%7*1e7
		for _, x := range []*collective.Excerpt{&log.Known, &log.Suspects} {
			x.Entries = slices.Clone(x.Entries)
			for i := range x.Entries {
				x.Entries[i].Start, x.Entries[i].End = x.Entries[i].Start+host*1e9, x.Entries[i].End+host*1e9
			}
		}
		totals.Collectives = []collective.Log{log}
		p.Comments = pprofout.Encode(&run.Run{Totals: totals}).Comments
	}
}

// BenchmarkRecordingsOfAJob reads those of 64 ranks, with a million events each.
func BenchmarkRecordingsOfAJob(b *testing.B) {
	const ranks, steps, kernels = 64, 330, 1000
	folder := *rankFolder
	if folder == "" {
		folder = b.TempDir()
	}
	step := func(p *madeup.Program, step int) {
		madeup.LateHost(37, 20)(p, step)
		for i := range kernels {
			if i%20 == 19 {
				p.Collective(0, madeup.AllReduce, fmt.Sprint(p.Rank/8), 8, 0.03)
			} else {
				p.Kernel(0, fmt.Sprint("layer", i%200), 0.05)
			}
		}
		p.Collective(0, madeup.ReduceScatter, "world", ranks, 1)
		p.Sync("read_loss")
	}
	if _, err := (madeup.Cluster{Ranks: ranks, Steps: steps, Step: step, Jitter: 0.02, HasOwnClocks: true}).Run().Save(folder); err != nil {
		b.Fatal(err)
	}
	for _, words := range [][]string{{"report"}, {"whatif"}, {"whatif", "--host", "decode=100"}} {
		b.Run(fmt.Sprint(words), func(b *testing.B) {
			for b.Loop() {
				command := harness.Gpublame(b, append(words, folder)...).Within(10 * time.Minute)
				b.Log(command.Succeed().Stdout)
				b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
				b.ReportMetric(command.ProcessState.UserTime().Seconds(), "user-s")
			}
		})
	}
}
