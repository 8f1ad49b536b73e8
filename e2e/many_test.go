package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/internal/run"
	"gpublame/internal/run/analysis"
	"gpublame/internal/run/load"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

var (
	rankModel  = flag.String("rank-model", "", "the profile that BenchmarkManyRanks varies, in place of a made-up one")
	rankFolder = flag.String("rank-folder", "", "where BenchmarkManyRanks leaves its profiles")
)

// modelRank is a PyTorch-like profile.
func modelRank(t testing.TB, stacks int) *profile.Profile {
	if *rankModel != "" {
		file, err := load.One(*rankModel, attribution.CriticalPath)
		if err != nil {
			t.Fatal(err)
		}
		return pprofout.Encode(file.Run)
	}
	var recording bytes.Buffer
	if err := (madeup.Job{Threads: 1, Stacks: stacks, Events: 100 * stacks}).Record(&recording); err != nil {
		t.Fatal(err)
	}
	p, err := analysis.Replay(&recording, attribution.CriticalPath)
	if err != nil {
		t.Fatal(err)
	}
	return pprofout.Encode(p)
}

// writeRanks varies a profile: each rank has its own times, and its samples of
// host code end at addresses of their own.
func writeRanks(t testing.TB, folder string, model *profile.Profile, count int, changes ...func(rank int, p *profile.Profile)) (paths []string) {
	for rank := range count {
		random := rand.New(rand.NewPCG(uint64(rank), 0))
		locations := slices.Clone(model.Location)
		p := pprofout.WithSamples(model, func(sample *profile.Sample) bool {
			labels := map[string][]string{}
			maps.Copy(labels, sample.Label)
			sample.Label, labels[pprofout.LabelRank] = labels, []string{fmt.Sprint("r", rank)}
			for i, t := range model.SampleType {
				if t.Unit == "nanoseconds" && t.Type != pprofout.TypeWait && t.Type != pprofout.TypeWaitCause {
					sample.Value[i] += random.Int64N(1 + sample.Value[i]/50)
				}
			}
			if len(labels[pprofout.LabelState]) > 0 && len(sample.Location) > 0 && sample.Location[0].Mapping != nil {
				moved := *sample.Location[0]
				moved.ID, moved.Address = uint64(len(locations)+1), moved.Address+random.Uint64N(4096)
				locations, sample.Location = append(locations, &moved), append([]*profile.Location{&moved}, sample.Location[1:]...)
			}
			return true
		})
		p.Location = locations
		for _, change := range changes {
			change(rank, p)
		}
		var content bytes.Buffer
		if err := pprofout.Write(&content, p); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, harness.WriteFile(t, folder, fmt.Sprintf("gpublame.r%d.pb.gz", rank), content.Bytes()))
	}
	return paths
}

// byStack sums each sample type by stack and rank.
func byStack(p *profile.Profile) map[string]int64 {
	sums := map[string]int64{}
	for _, sample := range p.Sample {
		stack := strings.Join(harness.Frames(sample), ">") + fmt.Sprint(sample.Label[pprofout.LabelRank])
		for i, value := range sample.Value {
			if value != 0 {
				sums[p.SampleType[i].Type+" "+stack] += value
			}
		}
	}
	return sums
}

//gpublame:also race
func TestPprofMergesRanksAsReportDoes(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	paths := writeRanks(t, folder, modelRank(t, 100), 4)
	output, err := exec.Command("go", append([]string{"tool", "pprof", "-proto"}, paths...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := profile.ParseData(output)
	if err != nil {
		t.Fatal(err)
	}
	ours, err := profile.ParseData([]byte(harness.Gpublame(t, "report", "--format", "pprof", folder).Succeed().Stdout))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int64{}
	for _, path := range paths {
		file, err := load.One(path, attribution.CriticalPath)
		if err != nil {
			t.Fatal(err)
		}
		for key, value := range byStack(pprofout.Encode(file.Run)) {
			want[key] += value
		}
	}
	for name, merged := range map[string]*profile.Profile{"pprof": theirs, "report": ours} {
		if got := byStack(merged); len(want) < 1000 || !maps.Equal(got, want) {
			t.Errorf("%s's merge has %d sums by type, stack and rank, which are not the %d of the files", name, len(got), len(want))
		}
	}
}

func TestAMergeThatOutgrowsItsBoundKeepsItsTotals(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	// Its host samples are spread thinly enough to count as rare.
	model := modelRank(t, 600)
	merger := run.Merger{MostRows: len(model.Sample)}
	totals := func(sums []int64, p *profile.Profile) []int64 {
		for _, sample := range p.Sample {
			for i, value := range sample.Value {
				sums[i] += value
			}
		}
		return sums
	}
	want := make([]int64, len(model.SampleType))
	for _, path := range writeRanks(t, t.TempDir(), model, 12) {
		file, err := load.One(path, attribution.CriticalPath)
		if err == nil {
			want, err = totals(want, pprofout.Encode(file.Run)), merger.Add(file.Run)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	sum, err := merger.Run()
	if err != nil {
		t.Fatal(err)
	}
	merged := pprofout.Encode(sum)
	if err := merged.CheckValid(); err != nil {
		t.Fatal(err)
	}
	if got := totals(make([]int64, len(want)), merged); !slices.Equal(got, want) || len(merged.Sample) > 2*len(model.Sample) || sum.PooledRanks != 12 {
		t.Errorf("totals = %v in %d samples of %d ranks, want %v in about %d of 12", got, len(merged.Sample), sum.PooledRanks, want, len(model.Sample))
	}
	wantText(t, strings.Join(merged.Comments, "\n"), "Rare stacks end at a caller")
}

func TestUnfitFilesAmongManyAreNamed(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	paths := writeRanks(t, folder, madeup.Training(1).Profile(), 30)
	var untimed bytes.Buffer
	if err := pprofout.Write(&untimed, madeup.Training(0).Profile()); err != nil {
		t.Fatal(err)
	}
	for rank, content := range map[int][]byte{9: untimed.Bytes(), 17: harness.ReadFile(t, paths[17])[:100], 28: []byte("Out of memory\n")} {
		harness.WriteFile(t, folder, filepath.Base(paths[rank]), content)
	}
	run := harness.Gpublame(t, "report").In(folder).Run()
	wantText(t, run.String(), "exit status 1", `gpublame.r9.pb.gz: it has "GPU times missing"`, "gpublame.r17.pb.gz: ", "gpublame.r28.pb.gz: ")
}

func BenchmarkManyRanks(b *testing.B) {
	folder := *rankFolder
	if folder == "" {
		folder = b.TempDir()
	}
	writeRanks(b, folder, modelRank(b, 1500), 1024, withLogs(b))
	for b.Loop() {
		command := harness.Gpublame(b, "report", folder).Within(10 * time.Minute)
		command.Succeed()
		b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	}
}

func TestTwoJobsAreComparedByTheirFolders(t *testing.T) {
	t.Parallel()
	before, after := t.TempDir(), t.TempDir()
	writeRanks(t, before, madeup.Rank(0, 1000, 700).Profile(), 3)
	writeRanks(t, after, madeup.Rank(0, 1000, 100).Profile(), 3)
	wantText(t, harness.Gpublame(t, "report", "--base", before, after).Succeed().Stdout, "1.90 s -> 1.30 s")
}
