package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func environment(settings string) func(string) string {
	values := map[string]string{}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func TestTheRankIsThatOfTheInnermostLauncher(t *testing.T) {
	const (
		batch    = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8 "
		step     = "SLURM_JOB_ID=7 SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=2 "
		openMPI  = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=3 "
		torchrun = "TORCHELASTIC_RUN_ID=none LOCAL_RANK=1 "
	)
	for settings, want := range map[string]Member{
		"":                                      {},
		batch:                                   {},
		batch + "SLURM_STEP_NUM_TASKS=1":        {},
		"RANK=0 WORLD_SIZE=1":                   {},
		"RANK=first":                            {},
		"RANK=-1 LOCAL_RANK=-1":                 {},
		batch + "SLURM_STEP_NUM_TASKS=8":        {0, 8, true},
		step:                                    {1, 2, true},
		openMPI:                                 {3, 8, true},
		step + openMPI:                          {3, 8, true},
		batch + "PMI_RANK=0 PMI_SIZE=4":         {0, 4, true},
		"PMIX_RANK=0":                           {0, 0, true},
		"RANK=2 WORLD_SIZE=4":                   {2, 4, true},
		"RANK=0 WORLD_SIZE=2 " + openMPI:        {3, 8, true},
		torchrun + "RANK=1 WORLD_SIZE=2":        {1, 2, true},
		step + torchrun + "RANK=5 WORLD_SIZE=8": {5, 8, true},
		step + torchrun + "RANK=1 WORLD_SIZE=4 GROUP_WORLD_SIZE=1":  {5, 8, true},
		"RANK=0 LOCAL_RANK=0 WORLD_SIZE=2 " + openMPI:               {3, 8, true},
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0": {},
	} {
		if got := Find(environment(settings)); got != want {
			t.Errorf("with %q, Find = %+v, want %+v", settings, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	host, _ := os.Hostname()
	third := Member{Rank: 3, Size: 8, HasPeers: true}
	for pattern, want := range map[string][3]string{ // alone, as rank 3, and of all ranks
		"gpublame.pb.gz":  {"gpublame.pb.gz", "gpublame.r3.pb.gz", "gpublame.r*.pb.gz"},
		"v1.2/run.rec":    {"v1.2/run.rec", "v1.2/run.r3.rec", "v1.2/run.r*.rec"},
		"lr0.5":           {"lr0.5", "lr0.5.r3", "lr0.5.r*"},
		".hidden":         {".hidden", ".hidden.r3", ".hidden.r*"},
		"{rank}/x.pb.gz":  {"0/x.pb.gz", "3/x.pb.gz", "*/x.pb.gz"},
		"{host}.pb.gz":    {host + ".pb.gz", host + ".r3.pb.gz", "*.r*.pb.gz"},
		"{pid}-{rank}":    {fmt.Sprint(os.Getpid(), "-0"), fmt.Sprint(os.Getpid(), "-3"), "*-*"},
		"{{rank}}100%.gz": {"{rank}100%.gz", "{rank}100%.r3.gz", "{rank}100%.r*.gz"},
		"/dev/null":       {"/dev/null", "/dev/null", "/dev/null"},
		"/dev/stdout":     {"/dev/stdout", "/dev/stdout", "/dev/stdout"},
		"":                {},
	} {
		alone, _ := Member{}.Name(pattern)
		ranked, err := third.Name(pattern)
		if got := [3]string{alone, ranked, third.Glob(pattern)}; got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", pattern, got, err, want)
		}
	}
	for pattern, named := range map[string]string{"x.{rnak}.gz": "{rnak} in", "{rank": "{rank in", "{}": "{} in"} {
		if _, err := third.Name(pattern); err == nil || !strings.HasPrefix(err.Error(), named) {
			t.Errorf("%q gives the error %v, want one that starts with %q", pattern, err, named)
		}
	}
}

func TestOnlyAFolderWithAPlaceholderIsMade(t *testing.T) {
	for pattern, want := range map[string]bool{"out/{rank}/x": true, "out/{rank}": false, "{{out}}/x": false} {
		path, err := Member{}.Prepare(filepath.Join(t.TempDir(), pattern))
		if _, missing := os.Stat(filepath.Dir(path)); err != nil || (missing == nil) != want {
			t.Errorf("%q: %v, and of its folder: %v; want it made = %t", pattern, err, missing, want)
		}
	}
}

func FuzzRanksNeverShareAName(f *testing.F) {
	for _, seed := range []string{"x.pb.gz", "{pid}", "{{rank}}", "{{{rank}}}", "{", "a/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		pattern = "/nowhere/" + pattern + "x"
		first, err := Member{Rank: 1, HasPeers: true}.Name(pattern)
		if second, _ := (Member{Rank: 11, HasPeers: true}).Name(pattern); err == nil && first == second {
			t.Errorf("%q gives two ranks the name %q", pattern, first)
		}
	})
}
