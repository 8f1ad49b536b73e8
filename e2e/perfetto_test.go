package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

// The faults of the import, the slices that lack an end or a name, and the calls, work and waits.
const importQuery = `
create perfetto view drawn as select slice.name, dur, track.name as row from slice join track on track_id = track.id;
select (select count(*) from stats where value > 0 and severity != 'info'), sum(dur < 0 or name is null),
  sum(row glob '*(thread *)'), sum(row glob '*stream *' and name != 'awaited'), sum(name glob '* wait at *') from drawn;`

func TestPerfettosOwnProcessorImportsAllOfATimeline(t *testing.T) {
	harness.Slow(t)
	processor, err := exec.LookPath("trace_processor_shell")
	if err != nil {
		t.Skip("this test needs Perfetto's trace_processor_shell on PATH")
	}
	t.Parallel()
	job := t.TempDir()
	if _, err := (madeup.Cluster{Ranks: 8, Steps: 10, HasOwnClocks: true, Step: madeup.DataParallel(8, madeup.LateHost(3, 9))}).Run().Save(job); err != nil {
		t.Fatal(err)
	}
	for _, arguments := range [][]string{
		{job}, {harness.Recording(t, "nccl_ranks")}, {harness.Recording(t, "torch-nvtx")}, {harness.Recording(t, "graph-O2")},
		{"--steps", "10-19", harness.Recording(t, "two_items")},
	} {
		wrote := harness.Gpublame(t, append([]string{"timeline"}, arguments...)...).Succeed()
		counts := regexp.MustCompile(`(\d+) CUDA calls (\d+) pieces of GPU work (\d+) waits`).FindStringSubmatch(strings.ReplaceAll(wrote.Stderr, ",", ""))
		if counts == nil {
			t.Fatalf("timeline %q counted nothing: %v", arguments, wrote)
		}
		query := harness.WriteFile(t, wrote.Dir, "query.sql", []byte(importQuery))
		wantText(t, harness.Bare(t, processor, "-q", query, defaultTimeline).In(wrote.Dir).Succeed().Stdout, "\n0,0,"+strings.Join(counts[1:], ",")+"\n")
	}
}
