package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"gpublame/internal/testkit/harness"
	"gpublame/pprofout"
)

func periodFiles(folder string) []string {
	paths, _ := filepath.Glob(filepath.Join(folder, "gpublame.*Z.pb.gz"))
	return paths
}

func readPeriods(t *testing.T, folder string) (periods []*harness.Profile) {
	for _, path := range periodFiles(folder) {
		periods = append(periods, harness.ReadProfile(t, path))
	}
	return periods
}

func sumOver(periods []*harness.Profile, sampleType, words string) (sum int64) {
	for _, p := range periods {
		sum += p.Sum(sampleType, words)
	}
	return sum
}

func profileOf(t *testing.T, files ...string) *harness.Profile {
	return harness.Gpublame(t, append([]string{"report", "--format", "pprof", "-o", harness.ProfileName}, files...)...).Succeed().Profile
}

// wantPeriodsToAddUp compares a run's periods with its recording, run.rec.
func wantPeriodsToAddUp(t *testing.T, folder string) []*harness.Profile {
	t.Helper()
	periods, whole := readPeriods(t, folder), profileOf(t, filepath.Join(folder, "run.rec"))
	for _, sampleType := range whole.SampleType {
		if got, want := sumOver(periods, sampleType.Type, ""), whole.Sum(sampleType.Type, ""); got != want {
			t.Errorf("%s is %d in %d periods, and %d in the whole run", sampleType.Type, got, len(periods), want)
		}
	}
	var wall time.Duration
	for _, p := range periods {
		if start := periods[0].TimeNanos + int64(wall); p.TimeNanos != start {
			t.Errorf("a period starts %d ns after the end of the one before", p.TimeNanos-start)
		}
		wall += p.Totals.Wall
	}
	if wall != whole.Totals.Wall {
		t.Errorf("the periods last %v, and the run %v", wall, whole.Totals.Wall)
	}
	return periods
}

// summary leaves out phases, which each period judges for itself.
func summary(p *harness.Profile) string {
	text := fmt.Sprintln(p.Totals.Wall, p.Totals.Timed, p.Totals.Light, p.Totals.Kernels, p.Totals.Cost)
	for _, d := range p.Totals.Devices {
		text += fmt.Sprintln(d.Label, d.Busy, d.Idle, d.Unknown, d.Before)
	}
	for _, t := range p.SampleType {
		// Each profile rounds its stacks' shares of gaps.
		if text += fmt.Sprintln(t.Type, p.Sum(t.Type, "")); t.Type != pprofout.TypeGaps {
			text += fmt.Sprintln(p.Sum(t.Type, "step gpu=cuda:0 process=service"))
		}
	}
	return text
}

//gpublame:also race
func TestPeriodsAddUpToTheWholeRun(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := cases(t, "service")
	for name, flags := range map[string][]string{"full": nil, "light": {"--light"}, "window": {"--delay", "0.3"}} {
		parallel(t, name, func(t *testing.T) {
			run := harness.Record(t, slices.Concat([]string{"--every", "200ms", "--keep", "run.rec"}, flags,
				[]string{"sh", "-c", `"$0" steps 30 25 15 & "$0" steps 10 70 0; wait`, program})...).Succeed()
			periods := wantPeriodsToAddUp(t, run.Dir)
			if run.Profile != nil || len(periods) < 2 {
				t.Fatalf("%d periods, and the whole profile is %v\n%v", len(periods), run.Profile, run)
			}
			if got := sumOver(periods, "syncs", "step"); got != 40 && name != "window" || got == 0 {
				t.Errorf("the periods have %d syncs of the 40", got)
			}
			harness.Gpublame(t, "report", periodFiles(run.Dir)[1]).Succeed()
			files := periodFiles(run.Dir)
			slices.Reverse(files)
			sum, whole := profileOf(t, files...), profileOf(t, filepath.Join(run.Dir, "run.rec"))
			if got, want := summary(sum), summary(whole); got != want {
				t.Errorf("report adds the periods up to\n%s\nand the run has\n%s", got, want)
			}
			copied := harness.WriteFile(t, t.TempDir(), "copy.pb.gz", harness.ReadFile(t, files[1]))
			wantText(t, harness.Gpublame(t, "report", files[1], files[0], copied).Run().Stderr, "would count twice")
		})
	}
}

//gpublame:also race
func TestAHangIsInThePeriodsThatItCoversWhileItLasts(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := cases(t, "service")
	for name, flags := range map[string][]string{"full": nil, "light": {"--light"}} {
		parallel(t, name, func(t *testing.T) {
			run := harness.Record(t, slices.Concat([]string{"--every", "0.5", "--keep", "run.rec"}, flags,
				[]string{"sh", "-c", `"$0" steps 100 40 0 & "$0" hang 4500; wait`, program})...).Succeed()
			wantHangInPeriods(t, run)
			// With no CUPTI to wait for, a hang holds nothing else back.
			for i, p := range readPeriods(t, run.Dir) {
				if waited := time.Duration(p.Sum("wait", "steps")); name == "light" && waited > p.Totals.Wall {
					t.Errorf("period %d lasts %v, and has %v of the other process's waits", i, p.Totals.Wall, waited)
				}
			}
		})
	}
}

func wantHangInPeriods(t *testing.T, run harness.Result) {
	t.Helper()
	periods := wantPeriodsToAddUp(t, run.Dir)
	if !slices.ContainsFunc(periods, func(p *harness.Profile) bool {
		return p.Sum("wait", "stuck cuCtxSynchronize") == int64(p.Totals.Wall) && p.Sum("host_time", "stuck") == 0
	}) {
		t.Errorf("no period is one wait from end to end; the second has\n%s", periods[1].Dump("wait", ""))
	}
	// The program's own timing takes in the launch.
	if got, want := float64(sumOver(periods, "wait", "stuck"))/1e6, run.Printed(t, "stuck"); got > want || got < 0.9*want {
		t.Errorf("the periods have %.1f ms of a wait of %.1f ms", got, want)
	}
}

// liveService runs until its input is closed.
type liveService struct {
	*harness.Command
	input io.Closer
	url   string
}

func startService(t *testing.T, command *harness.Command) *liveService {
	t.Helper()
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	reader, writer := io.Pipe()
	command.Stderr = io.MultiWriter(command.Stderr, writer)
	t.Cleanup(func() { _ = writer.Close() })
	s := &liveService{Command: command.Start(), input: input}
	first, _ := bufio.NewReader(reader).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, reader) }()
	if _, s.url, _ = strings.Cut(strings.TrimSpace(first), "serving profiles at "); !strings.HasPrefix(s.url, "http://127.0.0.1:") {
		t.Fatalf("gpublame said %q, want an address on loopback", first)
	}
	return s
}

func (s *liveService) stop() harness.Result {
	_ = s.input.Close()
	return s.Wait()
}

func httpGet(ctx context.Context, url string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

// download starts a request, and returns what waits for its file.
func (s *liveService) download(t *testing.T, query string) func() string {
	var request errgroup.Group
	var body []byte
	request.Go(func() (err error) {
		var status int
		if status, body, err = httpGet(t.Context(), s.url+query); err == nil && status != http.StatusOK {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
	return func() string {
		t.Helper()
		if err := request.Wait(); err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		return harness.WriteFile(t, t.TempDir(), "fetched.pb.gz", body)
	}
}

func (s *liveService) fetch(t *testing.T, query string) func() *harness.Profile {
	file := s.download(t, query)
	return func() *harness.Profile { return harness.ReadProfile(t, file()) }
}

func (s *liveService) awaitSteps(t *testing.T) {
	t.Helper()
	for s.fetch(t, "?seconds=0.3")().Sum("syncs", "step") == 0 {
	}
}

//gpublame:also race
func TestProfilesAreFetchedFromALiveProgram(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := cases(t, "service")
	for name, flags := range map[string][]string{"alone": {"--listen", ":0"}, "light with periods": {"--listen", "0", "--light", "--every", "0.3"}} {
		parallel(t, name, func(t *testing.T) {
			s := startService(t, harness.Record(t, append(flags, "--keep", "run.rec", program, "until_closed")...))
			s.awaitSteps(t)
			cutShort, long, short := s.fetch(t, ""), s.fetch(t, "?seconds=1"), s.download(t, "?seconds=0.5&types=wait,wait_cause,syncs&labels=reason")
			impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			if _, _, err := httpGet(impatient, s.url+"?seconds=600"); err == nil {
				t.Error("a profile of 600 s came at once")
			}
			whole, narrowFile := long(), short()
			parsed, err := profile.ParseData(harness.ReadFile(t, narrowFile))
			if err != nil {
				t.Fatal(err)
			}
			narrow := &harness.Profile{Profile: parsed}
			wantText(t, harness.Gpublame(t, "report", narrowFile).Run().Stderr, "fetched with types= or labels=")
			if wait := whole.Sum("wait", "step heavy"); whole.Totals.Wall != time.Second || wait == 0 || wait > 1e9 || narrow.DurationNanos != 5e8 {
				t.Errorf("the profiles last %v and %d ns, and the first has\n%s", whole.Totals.Wall, narrow.DurationNanos, whole.Dump("wait", ""))
			}
			if len(narrow.SampleType) != 3 || narrow.Sum("syncs", "reason=explicit") == 0 || narrow.Sum("syncs", "thread=main") != 0 {
				t.Errorf("the narrowed profile is\n%v", narrow)
			}

			run := s.stop()
			wantText(t, run.Stdout, "sockets=0")
			if last := cutShort(); run.Status != 0 || last.Totals.Wall >= 30*time.Second || last.Sum("syncs", "") < narrow.Sum("syncs", "") {
				t.Errorf("the fetch that the end cut short has %d syncs in %v\n%v", last.Sum("syncs", ""), last.Totals.Wall, run)
			}
			if run.Profile == nil {
				wantPeriodsToAddUp(t, run.Dir)
			} else if replayed := profileOf(t, filepath.Join(run.Dir, "run.rec")); replayed.String() != run.Profile.String() {
				t.Errorf("the profile is\n%v\nand that of its recording\n%v", run.Profile, replayed)
			}
		})
	}
}

func TestPprofReadsALiveProgram(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	s := startService(t, harness.Record(t, "--listen", "0", cases(t, "service"), "until_closed"))
	defer s.stop()
	s.awaitSteps(t)
	pprof := exec.Command("go", "tool", "pprof", "-top", "-seconds=1", s.url)
	pprof.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
	output, err := pprof.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	wantText(t, string(output), "Type: wait", "Duration: 1s", "[gpu] heavy", "step")

	for path, want := range map[string]string{
		"profile?seconds=-1": "400 seconds is", "profile?seconds=1e99": "400 seconds is", "profile?seconds=NaN": "400 seconds is",
		"profile?types=cpu": "400 types has", "heap": "404 gpublame serves only", "symbol": "200 num_symbols: 0",
	} {
		status, body, err := httpGet(t.Context(), strings.TrimSuffix(s.url, "profile")+path)
		if got := fmt.Sprintf("%d %s", status, body); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %q, %v; want %q", path, got, err, want)
		}
	}
}

func TestBadServiceFlagsStopTheProgramFromStarting(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	for flags, want := range map[string]string{
		"--listen " + taken.Addr().String(): "address already in use", "--listen localhost": "no address to listen on",
		"--every 0": "at least 100ms", "--retain 3": "--every, which is missing", "--every 1 --retain -1": "--retain must be",
		"--every 1 -o /dev/stdout": "no name of an ordinary file", "--every 1 -o .": "no name of an ordinary file", "--every 1 -o no/x.pb.gz": "does not exist",
	} {
		if run := harness.Record(t, append(strings.Fields(flags), "echo", "started")...).Run(); run.Status != 125 || run.Stdout != "" || !strings.Contains(run.Stderr, want) {
			t.Errorf("%s: want %q, and got %v", flags, want, run)
		}
	}
}

func awaitFiles(t *testing.T, folder string, enough func([]string) bool) []string {
	t.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if files := periodFiles(folder); enough(files) {
			return files
		}
	}
	t.Fatalf("after a minute the periods are %q", periodFiles(folder))
	return nil
}

//gpublame:also race
func TestOnlyThisRunsOwnPeriodsAreDeleted(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := harness.Record(t, "--every", "0.1", "sleep", "0.25").Succeed().Dir
	earlier := periodFiles(folder)
	s := startService(t, harness.Record(t, "--every", "0.1", "--retain", "10", "--listen", "0", "cat").In(folder))
	replaced := awaitFiles(t, folder, func(files []string) bool { return len(files) > len(earlier)+2 })[len(earlier):][:2]
	harness.WriteFile(t, folder, filepath.Base(replaced[0]), []byte("mine"))
	awaitFiles(t, folder, func(files []string) bool { return !slices.Contains(files, replaced[1]) })
	run, files := s.stop(), periodFiles(folder)
	if len(files) != len(earlier)+11 || !slices.Equal(files[:len(earlier)], earlier) || !bytes.Equal(harness.ReadFile(t, replaced[0]), []byte("mine")) {
		t.Errorf("the files are %q, want %q, %s and 10 more", files, earlier, replaced[0])
	}
	wantText(t, run.Stderr, "Wrote 10 profiles", "and deleted")
}

//gpublame:also race
func TestPeriodsOutlastAFolderThatCannotBeWritten(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	command := harness.Record(t, "--every", "0.1", "--listen", "0", "-o", "out/gpublame.pb.gz", "--keep", "out/run.rec", cases(t, "service"), "until_closed")
	folder := filepath.Join(command.Dir, "out")
	if err := os.Mkdir(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	s := startService(t, command)
	awaitFiles(t, folder, func(files []string) bool { return len(files) > 0 })
	if err := os.Rename(folder, folder+".away"); err != nil {
		t.Fatal(err)
	}
	if p := s.fetch(t, "?seconds=1.5")(); p.Sum("syncs", "step") == 0 {
		t.Error("collection stopped")
	}
	if err := os.Rename(folder+".away", folder); err != nil {
		t.Fatal(err)
	}
	run := s.stop()
	if wantText(t, run.Stderr, "Periods are held in memory"); run.Status != 0 {
		t.Error(run)
	}
	wantPeriodsToAddUp(t, folder)
}

func TestAServersShortWaitsForRequestsArePauses(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := cases(t, "service")
	for end, isServer := range map[string]bool{"server": true, "epoll": true, "pair": true, "fronted": true, "client": false, "local_client": false} {
		parallel(t, end, func(t *testing.T) {
			p := harness.Record(t, program, "requests", end).Succeed().Profile
			idle, paused := p.Sum("gpu_idle", "await_request"), p.Sum("gpu_idle", "await_request phase=pause")
			if idle == 0 || isServer != (paused > idle/2) {
				t.Errorf("%d ns of %d are pauses:\n%s", paused, idle, p.Dump("gpu_idle", ""))
			}
		})
	}
}
