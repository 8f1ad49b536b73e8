package e2e

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

// viewer prepares gpublame view with no display, no home and no other program to run.
func viewer(t *testing.T, arguments ...string) *harness.Command {
	t.Helper()
	return harness.Gpublame(t, append([]string{"view"}, arguments...)...).
		With("DISPLAY=", "WAYLAND_DISPLAY=", "HOME=", "XDG_CONFIG_HOME=", "PATH=")
}

// serve starts a viewer, and returns the address that it prints.
func serve(t *testing.T, command *harness.Command) string {
	t.Helper()
	line, err := command.StartReading().ReadString('\n')
	if err != nil {
		t.Fatalf("view printed no address: %v", command.Wait())
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		command.Wait()
	})
	return strings.TrimSpace(line)
}

// fetch checks a response's status, and returns its body. An empty host is the address's own.
func fetch(t *testing.T, method, address, host string, wantStatus int) string {
	t.Helper()
	request, err := http.NewRequest(method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != wantStatus {
		t.Errorf("%s %s for the host %q: status %d, error %v; want %d\n%.300s", method, address, host, response.StatusCode, err, wantStatus, body)
	}
	return string(body)
}

func TestViewAddsUpFilesAndTakesRecordings(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	path := saveProfile(t, madeup.Training(1))
	wantText(t, fetch(t, "GET", serve(t, viewer(t, path, saveProfile(t, madeup.Training(1)), path))+"top", "", http.StatusOK), "38.60s total")

	demo := harness.Gpublame(t, "demo", "--keep", "run.rec").Succeed()
	wantText(t, fetch(t, "GET", serve(t, viewer(t, "run.rec").In(demo.Dir)), "", http.StatusOK), "[gpu] ")
}

func TestViewLosesNoSampleToTheTypeThatItOpenedOn(t *testing.T) {
	t.Parallel()
	run := madeup.Training(1)
	address := serve(t, viewer(t, saveProfile(t, run)))
	wantText(t, fetch(t, "GET", address+"top?si=gpu_time", "", http.StatusOK), "25.10s total")
	wantText(t, fetch(t, "GET", address+"top", "", http.StatusOK), "19300ms total")
	downloaded, err := profile.ParseData([]byte(fetch(t, "GET", address+"download", "", http.StatusOK)))
	if want := len(run.Profile().Sample); err != nil || len(downloaded.Sample) != want {
		t.Errorf("the download has not all %d samples: %v\n%v", want, err, downloaded)
	}
}

func TestViewOpensOnTheSampleTypeThatIsNamed(t *testing.T) {
	t.Parallel()
	path := saveProfile(t, madeup.Training(1))
	wantText(t, fetch(t, "GET", serve(t, viewer(t, "--sample", "gpu_idle", path))+"top", "", http.StatusOK), "Type: gpu_idle")
	wantText(t, viewer(t, "--sample", "idle", path).Run().Stderr, `"idle" must be one of`, "gpu_idle")
}

func TestViewAnswersOnlyToLoopbackAndSavesNothing(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	address := serve(t, viewer(t, saveProfile(t, madeup.Training(1))).With("HOME="+home))
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Errorf("the address is %s, want one on 127.0.0.1", address)
	}
	for _, host := range []string{"localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:9000", "[::1]"} {
		fetch(t, "GET", address+"flamegraph", host, http.StatusOK)
	}
	for _, host := range []string{"example.test", "localhost.example.test:80", "127.0.0.1.example.test", "192.0.2.1"} {
		fetch(t, "GET", address+"download", host, http.StatusForbidden)
	}
	for _, path := range []string{"top", "peek?f=gemm", "source?f=forward", "download"} {
		fetch(t, "GET", address+path, "", http.StatusOK)
	}
	wantText(t, fetch(t, "GET", address+"graph", "", http.StatusNotImplemented), "graphviz")
	wantText(t, fetch(t, "POST", address+"saveconfig?config=mine", "", http.StatusForbidden), "saves nothing")
	if left, err := os.ReadDir(home); err != nil || len(left) > 0 {
		t.Errorf("the home folder holds %v (%v), want nothing", left, err)
	}
}

func TestViewOpensABrowserOnlyOnADisplay(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder, path := t.TempDir(), saveProfile(t, madeup.Training(1))
	browser, log := filepath.Join(folder, "browser"), filepath.Join(folder, "opened")
	if err := os.WriteFile(browser, []byte("#!/bin/sh\necho \"$1/$XDG_CONFIG_HOME\" >>'"+log+"'\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	serve(t, viewer(t, path).With("BROWSER="+browser))
	serve(t, viewer(t, "--no-browser", path).With("BROWSER="+browser, "DISPLAY=:99"))
	want := []string{serve(t, viewer(t, path).With("BROWSER="+browser, "DISPLAY=:99"))}
	var opened []byte
	for deadline := time.Now().Add(time.Minute); len(opened) == 0 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		opened, _ = os.ReadFile(log)
	}
	if got := strings.Fields(string(opened)); !slices.Equal(got, want) {
		t.Errorf("the browser opened %q, want %q", got, want)
	}
}

func TestViewExplainsBadInput(t *testing.T) {
	t.Parallel()
	path := saveProfile(t, madeup.Training(1))
	taken, err := url.Parse(serve(t, viewer(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	for want, arguments := range map[string][]string{
		"gpublame.pb.gz: no such file": {},
		"no such file":                 {path, taken.String() + "download"},
		"neither a recording":          {harness.Path(t, "go.mod")},
		"choose another --port":        {"--port", taken.Port(), path},
		"out of range":                 {"--port", "70000", path},
	} {
		if run := viewer(t, arguments...).Run(); run.Status != 1 || run.Stdout != "" || !strings.Contains(run.Stderr, want) {
			t.Errorf("view %q: %v\nwant status 1, and %q", arguments, run, want)
		}
	}
}
