// Package harness runs the gpublame binary as a user would, for end-to-end tests.
// Programs run on the simulation, so no GPU is needed. A package that uses the
// binary calls Main from its TestMain.
//
//	program := harness.Compile(t, "scenes.c", harness.Simulation(t).LinkDriver()...)
//	run := harness.Record(t, program, "split").Succeed()
//	ms := run.Profile.Ms("wait", "await_stream heavy reason=explicit")
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/capture/target"
)

const (
	binaryVariable = "GPUBLAME_TEST_BINARY"
	gpuVariable    = "GPUBLAME_TEST_GPU"
)

// Main builds gpublame, unless GPUBLAME_TEST_BINARY names it, runs the tests and exits.
func Main(m *testing.M) {
	status, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func runTests(m *testing.M) (int, error) {
	binary := os.Getenv(binaryVariable)
	if binary == "" {
		folder, err := os.MkdirTemp("", "gpublame-test-")
		if err != nil {
			return 0, err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		binary = filepath.Join(folder, "gpublame")
		// Without its symbols it links in half the time.
		build := exec.Command("go", "build", fmt.Sprintf("-race=%t", Race()), "-buildvcs=false", target.LinkFlag+" -s -w", "-o", binary, "gpublame/cmd/gpublame")
		if output, err := build.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%s: %w\n%s", build, err, output)
		}
	}
	binary, err := filepath.Abs(binary)
	if err != nil {
		return 0, err
	}
	if err := os.Setenv(binaryVariable, binary); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// Binary returns the path of the gpublame under test.
func Binary(t testing.TB) string {
	t.Helper()
	binary := os.Getenv(binaryVariable)
	if binary == "" {
		t.Fatal("this package's TestMain must call harness.Main")
	}
	return binary
}

// Race reports whether the tests, and so gpublame, have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// SkipSanitized skips a test under `make sanitize`, and says what a sanitizer does that spoils it.
func SkipSanitized(t testing.TB, what string) {
	t.Helper()
	if strings.Contains(os.Getenv("GPUBLAME_CFLAGS"), "-fsanitize=") {
		t.Skip("a sanitizer", what)
	}
}

// OnGPU reports whether GPUBLAME_TEST_GPU=1 asks for the machine's own driver.
func OnGPU() bool { return os.Getenv(gpuVariable) == "1" }

// Path returns where a file of the repository is. The tests may run in any of its folders.
func Path(t testing.TB, fromRoot ...string) string {
	t.Helper()
	folder, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; folder != "/"; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return filepath.Join(append([]string{folder}, fromRoot...)...)
		}
	}
	t.Fatal("run the tests inside the repository")
	return ""
}
