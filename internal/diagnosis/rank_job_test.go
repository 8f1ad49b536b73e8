package diagnosis

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
	replay "gpublame/internal/run/analysis"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// profileOf takes some ranks through a recording and a profile.
func profileOf(t testing.TB, job *madeup.Simulated, ranks ...int) *run.Run {
	t.Helper()
	var recording, profile bytes.Buffer
	if err := job.Record(&recording, ranks...); err != nil {
		t.Fatal(err)
	}
	r, err := replay.Replay(&recording, attribution.CriticalPath)
	if err == nil {
		err = pprofout.Write(&profile, pprofout.Encode(r))
	}
	if err == nil {
		r, err = pprofout.Read(bufio.NewReader(&profile))
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// reportOnJob takes one profile for each rank if they have their own clocks.
func reportOnJob(t *testing.T, job *madeup.Simulated, without ...int) *Report {
	t.Helper()
	if !job.HasOwnClocks {
		return Analyze(profileOf(t, job), Options{})
	}
	var runs []*run.Run
	for rank := range job.Ranks {
		if !slices.Contains(without, rank) {
			runs = append(runs, profileOf(t, job, rank))
		}
	}
	return reportOnRuns(t, 0, runs)
}

func rankFindings(r *Report) (all []Finding) {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Kind != OtherRanks })
}

// goingRound is a fault that strikes one rank in each step.
func goingRound(ranks int, fault madeup.Fault) madeup.Fault {
	return func(p *madeup.Program, step int) float64 {
		if p.Rank == step*3%ranks {
			return fault(p, step)
		}
		return 1
	}
}

func slowAt(slowdown float64, is func(rank int) bool) madeup.Fault {
	return func(p *madeup.Program, _ int) float64 {
		if is(p.Rank) {
			return slowdown
		}
		return 1
	}
}

func everyRank(int) bool { return true }

func tidyUp(p *madeup.Program, _ int) float64 {
	p.Host("tidy_up", 24)
	return 1
}

// withCollective is a step that ends in a kernel of that name.
func withCollective(kernel string) func(int, madeup.Fault) func(*madeup.Program, int) {
	return func(ranks int, before madeup.Fault) func(*madeup.Program, int) {
		return func(p *madeup.Program, step int) {
			p.Kernel(0, "layer", 10*before(p, step))
			p.Collective(0, kernel, "world", ranks, 0.3)
			p.Sync("read_loss")
		}
	}
}

func TestEachKindOfProblemIsNamedAndSavesWhatItsFixDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes about a second")
	}
	const ranks = 8
	rank5 := func(rank int) bool { return rank == 5 }
	stage2 := func(rank int) bool { return rank%4 == 2 }
	// Work that is moved takes as long in all.
	evenOut := slowAt(1+2.0/ranks, everyRank)
	allAtOnce := func(p *madeup.Program, step int) float64 {
		if step%ranks == 4 {
			tidyUp(p, step)
		}
		return 1
	}
	allButTwo := func(p *madeup.Program, step int) float64 {
		if p.Rank >= 2 {
			tidyUp(p, step)
		}
		return 1
	}
	for name, c := range map[string]struct {
		step         func(int, madeup.Fault) func(*madeup.Program, int)
		fault, fixed madeup.Fault
		want         string
	}{
		"late host":                 {madeup.DataParallel, madeup.LateHost(5, 20), madeup.Healthy, "late_rank [5] late_rank decode"},
		"late host of a group":      {madeup.Sharded, madeup.LateHost(5, 20), madeup.Healthy, "late_rank [5] late_rank decode"},
		"most are late":             {madeup.DataParallel, allButTwo, madeup.Healthy, "late_rank [2 3 4 5 6 7] late_rank tidy_up"},
		"slow GPU":                  {madeup.DataParallel, slowAt(1.5, rank5), madeup.Healthy, "late_rank [5] slow_gpu launch_backward"},
		"slow GPU of a group":       {madeup.Sharded, slowAt(1.5, rank5), madeup.Healthy, "late_rank [5] slow_gpu launch_layer"},
		"slow stage":                {madeup.Pipelined, slowAt(2, stage2), slowAt(1.25, everyRank), "late_rank [2 6] uneven_stage launch_backward"},
		"stalls in turn":            {madeup.DataParallel, goingRound(ranks, tidyUp), allAtOnce, "shared_cause [] shared_cause tidy_up"},
		"stalls in turn, in groups": {madeup.Sharded, goingRound(ranks, tidyUp), allAtOnce, "shared_cause [] shared_cause tidy_up"},
		"uneven work":               {madeup.DataParallel, goingRound(ranks, slowAt(3, everyRank)), evenOut, "uneven_work [] uneven_work launch_forward"},
		"uneven work, in groups":    {madeup.Sharded, goingRound(ranks, slowAt(3, everyRank)), evenOut, "uneven_work [] uneven_work launch_layer"},
		"an unnamed collective":     {withCollective("exchange"), madeup.LateHost(5, 20), madeup.Healthy, "late_rank [5] late_rank decode"},
		"on the copy engines":       {withCollective(madeup.CopyEngines), madeup.LateHost(5, 20), madeup.Healthy, "late_rank [5] late_rank decode"},
		"unnamed, and uneven":       {withCollective("exchange"), goingRound(ranks, slowAt(3, everyRank)), evenOut, "uneven_work [] uneven_work launch_layer"},
	} {
		for _, hasOwnClocks := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", hasOwnClocks), func(t *testing.T) {
				cluster := madeup.Cluster{Ranks: ranks, Steps: 40, Step: c.step(ranks, c.fault), Jitter: 0.01, HasOwnClocks: hasOwnClocks}
				job := cluster.Run()
				r := reportOnJob(t, job)
				top := r.Findings[0]
				if top.Kind != OtherRanks || len(top.Places) == 0 {
					t.Fatalf("ranks = %+v, and the first finding is %+v", r.Ranks, top)
				}
				wantEqual(t, "problem", fmt.Sprint(r.Ranks.Balance, " ", slices.Sorted(slices.Values(r.Ranks.Late)), " ", top.Cause, " ", top.Places[0].Function), c.want)
				cluster.Step = c.step(ranks, c.fixed)
				promised, measured := float64(top.Saves)/float64(r.Verdict.Span()), 1-float64(cluster.Run().Time)/float64(job.Time)
				t.Logf("promised %.3f, measured %.3f", promised, measured)
				if math.Abs(promised-measured) > 0.05 {
					t.Errorf("it promises %.3f of the run, and the fix saves %.3f", promised, measured)
				}
			})
		}
	}
}

func TestRanksThatAreLateOneAfterAnotherCostAllTheirLateness(t *testing.T) {
	const steps, lateMs = 40, 20
	for name, c := range map[string]struct {
		first, second int // the first is late before that step, and the second from that one on
		function      string
		want          string // each finding's ms a step
	}{
		"half each":        {20, 20, "decode", "[r1, r3 are late 20]"},
		"mostly the first": {30, 30, "decode", "[r1, r3 are late 20]"},
		"in two functions": {20, 20, "tidy_up", "[rank 1 is late 10 rank 3 is late 10]"},
		"both throughout":  {steps, 0, "decode", "[r1, r3 are late 20]"},
	} {
		step := madeup.DataParallel(4, func(p *madeup.Program, step int) float64 {
			if p.Rank == 1 && step < c.first {
				p.Host("decode", lateMs)
			} else if p.Rank == 3 && step >= c.second {
				p.Host(c.function, lateMs)
			}
			return 1
		})
		var got []string
		for _, f := range rankFindings(reportOnJob(t, madeup.Cluster{Ranks: 4, Steps: steps, Step: step, Jitter: 0.01, HasOwnClocks: true}.Run())) {
			subject, _, _ := strings.Cut(f.Title, " late")
			got = append(got, fmt.Sprint(subject, " late ", 2*math.Round(f.Saves.Seconds()*1e3/steps/2)))
		}
		slices.Sort(got)
		wantEqual(t, name, fmt.Sprint(got), c.want)
	}
}

func TestHealthyJobsHaveNoLateRank(t *testing.T) {
	for name, c := range map[string]struct {
		step func(*madeup.Program, int)
		want string
	}{
		"data-parallel": {madeup.DataParallel(8, madeup.Healthy), ""},
		"sharded":       {madeup.Sharded(8, madeup.Healthy), "exposed_transfer"},
		"pipelined":     {madeup.Pipelined(8, madeup.Healthy), "pipeline_bubble"},
		"a long transfer": {func(p *madeup.Program, _ int) {
			p.Kernel(0, "layer", 10)
			p.Collective(0, madeup.AllReduce, "world", 8, 6)
		}, "exposed_transfer"},
	} {
		r := reportOnJob(t, madeup.Cluster{Ranks: 8, Steps: 20, Step: c.step, Jitter: 0.01, HasOwnClocks: true}.Run())
		var causes []string
		for _, f := range rankFindings(r) {
			causes = append(causes, f.Cause)
		}
		wantEqual(t, name, fmt.Sprint(r.Ranks.Balance, " ", r.Ranks.Matched, " ", strings.Join(causes, ",")), "balanced true "+c.want)
	}
}

func TestALongKernelOnOneRankIsNoCollective(t *testing.T) {
	step := func(p *madeup.Program, _ int) {
		p.Kernel(0, "layer", 10+5*float64(p.Rank))
		p.Sync("read_loss")
	}
	r := reportOnJob(t, madeup.Cluster{Ranks: 4, Steps: 20, Step: step, Jitter: 0.05, HasOwnClocks: true}.Run())
	wantEqual(t, "ranks", fmt.Sprint(r.Ranks.Balance, r.Ranks.Learnt), "no_collective[]")
}

func TestALongJobKeepsAnExcerptThatGivesTheSameAnswer(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes about a second")
	}
	cluster := madeup.Cluster{Ranks: 4, Steps: 4000, Step: madeup.DataParallel(4, goingRound(4, tidyUp)), Jitter: 0.01, HasOwnClocks: true}
	job := cluster.Run()
	if entries := len(profileOf(t, job, 0).Collectives[0].Known.Entries); entries > 6000 {
		t.Errorf("the profile has %d of the 12,000 collectives", entries)
	}
	r := reportOnJob(t, job)
	if perStep := r.Ranks.Cost.Seconds() * 1e3 / 4000; r.Ranks.Balance != SharedCause || math.Abs(perStep-18) > 1 {
		t.Errorf("ranks = %+v, want a shared cause that costs 18 ms a step", r.Ranks)
	}
}

func TestAMissingRankIsNamedAndTheRestAreMatched(t *testing.T) {
	job := madeup.Cluster{Ranks: 8, Steps: 20, Step: madeup.DataParallel(8, madeup.LateHost(5, 20)), Jitter: 0.01, HasOwnClocks: true}.Run()
	r := reportOnJob(t, job, 0, 3).Ranks
	wantEqual(t, "without two others", fmt.Sprint(r.Late, r.Missing, r.Matched), "[5] [0 3] true")
	// The others' waiting for it looks like a transfer, and must not be called one.
	wantEqual(t, "without the late one", len(rankFindings(reportOnJob(t, job, 5))), 0)
}

func TestFilesAreOfOneJobByTheirCollectivesWhateverTheirClocksSay(t *testing.T) {
	jobOf := func(lateMs float64) *madeup.Simulated {
		return madeup.Cluster{Ranks: 8, Steps: 20, Step: madeup.DataParallel(8, madeup.LateHost(7, lateMs)), Jitter: 0.01, HasOwnClocks: true}.Run()
	}
	job, other := jobOf(20), jobOf(20.1)
	for name, c := range map[string]struct {
		first       *madeup.Simulated
		ranks, size int // of the first job
		behind      time.Duration
		want        string
	}{
		"a clock is behind":           {job, 4, 8, time.Hour, "[] Rank 7 of 8"},
		"all but one":                 {job, 7, 8, time.Hour, "[] Rank 7 of 8"},
		"an earlier run":              {other, 4, 8, time.Hour, "[0 1 2 3] Rank 7 of 8"},
		"another size, at once":       {job, 1, 2, 0, "[0] Rank 7 of 8"},
		"a stray file that is newer":  {job, 1, 2, -time.Hour, "[0] Rank 7 of 8"},
		"an earlier run and one rank": {other, 7, 8, time.Hour, "Some files, of r0-r6, are of another job"},
	} {
		var runs []*run.Run
		for rank := range job.Ranks {
			r := profileOf(t, job, rank)
			if r.JobSize = job.Ranks; rank < c.ranks {
				r = profileOf(t, c.first, rank)
				r.JobSize, r.StartUnixNs, r.Collectives[0].Epoch = c.size, r.StartUnixNs-int64(c.behind), r.Collectives[0].Epoch-int64(c.behind)
			}
			runs = append(runs, r)
		}
		r := reportOnRuns(t, 0, runs)
		got := r.Trust.Notices[0]
		if r.Ranks != nil {
			got = fmt.Sprint(r.Ranks.LeftOut, " ", r.Ranks.Summary())
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAHungJobNamesTheRankThatNeverJoined(t *testing.T) {
	healthy := madeup.DataParallel(4, madeup.Healthy)
	step := func(p *madeup.Program, step int) {
		if p.Rank == 2 && step == 9 {
			p.Host("read_batch", 2000)
		} else {
			healthy(p, step)
		}
	}
	for _, hasOwnClocks := range []bool{false, true} {
		r := reportOnJob(t, madeup.Cluster{Ranks: 4, Steps: 10, Step: step, HasOwnClocks: hasOwnClocks}.Run())
		if absent := r.Ranks.NeverJoined; len(absent) != 1 || absent[0].Rank != 2 || absent[0].Function != "read_batch" || r.Mishap == nil {
			t.Fatalf("ranks = %+v, mishap = %v; want rank 2 in read_batch", r.Ranks, r.Mishap)
		}
		wantEqual(t, "summary", r.Ranks.Summary(), "The job hung: rank 2 never joined, and 3 of the 4 ranks waited in ncclDevKernel_AllReduce, for 62.0 s.")
	}
}

func TestAGainCountsOnlyIfTheOtherRanksAllowIt(t *testing.T) {
	for logging, want := range map[int]float64{0: 0, 3: 8} {
		step := func(p *madeup.Program, _ int) {
			if p.Rank == 3 {
				p.Kernel(0, "extra", 15)
			}
			p.Kernel(0, "layer", 10)
			if p.Rank == logging {
				p.Sync("log_loss")
				p.Host("write_log", 8)
			}
			p.Collective(0, madeup.AllReduce, "world", 4, 0.3)
		}
		r := reportOnJob(t, madeup.Cluster{Ranks: 4, Steps: 30, Step: step}.Run())
		if got := r.Verdict.Gain.Seconds() * 1e3 / 30; math.Abs(got-want) > 0.6 {
			t.Errorf("a sync on rank %d gains %.1f ms a step, want %.0f", logging, got, want)
		}
	}
}

func TestGPUsStandForRanksThatHaveNoLabels(t *testing.T) {
	r := reportOnJob(t, madeup.Cluster{Ranks: 4, Steps: 20, Step: madeup.DataParallel(4, madeup.LateHost(2, 20)), LacksLabels: true}.Run())
	if r.Ranks == nil || !slices.Equal(r.Ranks.Late, []int{2}) || r.Findings[0].Places[0].Function != "decode" {
		t.Errorf("ranks = %+v, findings = %+v; want the third GPU late in decode", r.Ranks, r.Findings)
	}
}

func TestWorkThatOverlapsCountsOnce(t *testing.T) {
	const steps = 200
	step := func(p *madeup.Program, step int) {
		madeup.LateHost(1, 30)(p, step)
		p.Kernel(0, "layer", 10)
		p.Kernel(1, "layer", 10)
		p.Collective(0, madeup.AllGather, "a", 2, 2)
		p.Collective(1, madeup.ReduceScatter, "b", 2, 2)
		p.Sync("read_loss")
	}
	r := reportOnJob(t, madeup.Cluster{Ranks: 2, Steps: steps, Step: step}.Run())
	// One rank is in collectives for 32 ms a step, and the other for 2.
	wantEqual(t, "ms a step", fmt.Sprintf("%.0f %.0f", r.Ranks.Cost.Seconds()*1e3/steps, r.Time.Collectives.Seconds()*1e3/steps), "30 17")
}

func TestAHostThatBlocksInACollectiveDoesNotWaitTwice(t *testing.T) {
	job := madeup.Cluster{Ranks: 2, Steps: 20, Step: withCollective(madeup.AllReduce)(2, madeup.LateHost(1, 20)), HasOwnClocks: true}.Run()
	waiter := profileOf(t, job, 0)
	c := &waiter.Catalog
	c.Modules = append(c.Modules, event.Module{Path: "/opt/libtorch_cuda.so"})
	c.Locations = append(c.Locations, event.Location{Module: event.ModuleID(len(c.Modules)), Lines: []event.Line{{Function: "c10d::ProcessGroupNCCL::WorkNCCL::wait"}}})
	c.Stacks = append(c.Stacks, event.Stack{Locations: []event.LocationID{event.LocationID(len(c.Locations))}})
	key := attribution.Key{Stack: event.StackID(len(c.Stacks)), Group: waiter.Rows[0].Group, State: event.Blocked}
	waiter.Rows = append(waiter.Rows, run.Row{Key: run.Key{Key: key}, Values: attribution.Values{HostTime: 600 * madeup.Ms}})
	r := reportOnRuns(t, 0, []*run.Run{waiter, profileOf(t, job, 1)}).Ranks
	wantEqual(t, "waiting", fmt.Sprintf("%s %.0f", r.WaitsIn, r.Cost.Seconds()*1e3/20), madeup.AllReduce+" 20")
}

func TestGPUsThatWaitForEachOtherAreTheLimit(t *testing.T) {
	r := madeup.New(2)
	for r.Device = 1; r.Device <= 2; r.Device++ {
		launch := r.Launch(r.Stack("run||/src/model.py|7", "cudaLaunchKernel"), "half", 40, 400)
		launch.Leaf = event.Leaf{Kind: event.OtherGPU}
		r.Row(launch, attribution.Values{GPUIdle: 400 * madeup.Ms, Gaps: 40})
	}
	report := analyze(t, r)
	wantEqual(t, "report", fmt.Sprint(report.Verdict.Bound, " ", report.Time.IdleOtherGPUs, " ", report.Findings[0].Title), "gpu 400ms GPU idle, waiting for another GPU")
}

func TestALateRankAndTheSyncThatExposesItShareTheirSaving(t *testing.T) {
	for _, everyRanks := range []float64{0, 5} {
		job := func(decode float64, syncs bool) *madeup.Simulated {
			return madeup.Cluster{Ranks: 4, Steps: 60, Jitter: 0.01, Step: func(p *madeup.Program, step int) {
				p.Host("load", everyRanks)
				madeup.LateHost(2, decode)(p, step)
				p.Kernel(0, "layer", 15)
				if p.Collective(0, madeup.AllReduce, "world", 4, 0.3); syncs {
					p.Sync("read_loss")
				}
			}}.Run()
		}
		base := job(20, true)
		r := reportOnJob(t, base)
		var promised float64
		for _, f := range r.Findings {
			if f.Kind != Work {
				promised += float64(f.Saves) / float64(r.Verdict.Span())
			}
		}
		if measured := 1 - float64(job(0, false).Time)/float64(base.Time); r.Findings[0].Cause != causeLateRank || math.Abs(promised-measured) > 0.05 {
			t.Errorf("the findings promise %.2f of the run, and both fixes save %.2f: %+v", promised, measured, r.Findings)
		}
	}
}

func TestARankThatBeganItsOnlyStepLaterIsSaidTo(t *testing.T) {
	cluster := madeup.Cluster{Ranks: 4, Steps: 2, Jitter: 0.01, HasOwnClocks: true, Traced: func(int) (int, int) { return 1, 2 }}
	cluster.Step = func(p *madeup.Program, step int) {
		for range 8 {
			p.Kernel(0, "layer", 1)
			p.Collective(0, madeup.AllReduce, "world", 4, 0.05)
		}
		if p.Sync("read_loss"); step == 0 {
			madeup.LateHost(2, 6)(p, step)
		}
	}
	r := reportOnJob(t, cluster.Run())
	if causes := r.Ranks.Causes; len(causes) != 1 || causes[0].Pattern != patternBeganLater || math.Abs(causes[0].Time.Seconds()*1e3-6) > 0.2 || rankFindings(r)[0].Saves != 0 {
		t.Errorf("ranks = %+v and findings = %+v, want rank 2 to begin 6 ms later, with no saving", r.Ranks, r.Findings)
	}
}
