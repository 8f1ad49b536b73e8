package python

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/pprof/profile"

	"gpublame/internal/testkit/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// interpreter is a Python to test with, as it describes itself.
type interpreter struct {
	Path    string
	Name    string
	Minor   int
	Home    string
	Include string
	Module  string // the file that holds the eval loop
	Archive string // the static library, which may not be installed
	Libs    string // what that needs
}

const describeSelf = `
import json, os, sys, sysconfig
get = sysconfig.get_config_var
shared = [line.split()[-1] for line in open("/proc/self/maps") if "/libpython3." in line]
print(json.dumps(dict(
    Path=sys.executable, Name=sys.version.split()[0] + sys.abiflags, Minor=sys.version_info[1], Home=sys.base_prefix,
    Include=sysconfig.get_path("include"), Module=(shared + [os.path.realpath(sys.executable)])[0],
    Archive=os.path.join(get("LIBPL"), get("LIBRARY")), Libs=" ".join(get(name) or "" for name in ["LIBS", "MODLIBS", "SYSLIBS"]))))`

func describe(command string) (found interpreter, err error) {
	output, err := exec.Command(command, "-c", describeSelf).Output()
	if err == nil {
		err = json.Unmarshal(output, &found)
	}
	return found, err
}

var interpreters = sync.OnceValues(func() (all []interpreter, _ error) {
	if named := os.Getenv("GPUBLAME_TEST_PYTHONS"); named != "" {
		for _, command := range filepath.SplitList(named) {
			found, err := describe(command)
			if err != nil {
				return nil, fmt.Errorf("GPUBLAME_TEST_PYTHONS: %s: %w", command, err)
			}
			all = append(all, found)
		}
		return all, nil
	}
	commands := []string{"python3"}
	for minor := firstMinor; minor <= lastMinor; minor++ {
		commands = append(commands, fmt.Sprintf("python3.%d", minor), fmt.Sprintf("python3.%dt", minor))
	}
	for _, command := range commands {
		found, err := describe(command)
		isNew := !slices.ContainsFunc(all, func(other interpreter) bool { return other.Module == found.Module })
		if err == nil && isNew && found.Minor >= firstMinor && found.Minor <= lastMinor {
			all = append(all, found)
		}
	}
	return all, nil
})

// eachPython runs a test or a benchmark on every interpreter.
func eachPython[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, test func(T, interpreter)) {
	all, err := interpreters()
	if err != nil {
		t.Fatal(err)
	}
	if len(all) == 0 {
		t.Skip("no supported Python is on PATH, and GPUBLAME_TEST_PYTHONS names none")
	}
	for _, python := range all {
		t.Run(python.Name, func(t T) { test(t, python) })
	}
}

func testdata(t testing.TB, name string) string {
	return harness.Path(t, "internal", "symbols", "python", "testdata", name)
}

func withScripts(t testing.TB, command *harness.Command) *harness.Command {
	return command.With("PYTHONPATH="+testdata(t, ""), "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1")
}

func (p interpreter) record(t testing.TB, script, scene string, flags ...string) *harness.Command {
	return withScripts(t, harness.Record(t, append(flags, p.Path, testdata(t, script), scene)...))
}

func (p interpreter) needHeaders(t testing.TB) {
	if _, err := os.Stat(filepath.Join(p.Include, "Python.h")); err != nil {
		t.Skipf("%s has no headers installed", p.Path)
	}
}

func compile(t testing.TB, source string, flags ...string) string {
	files := map[string][]byte{source: harness.ReadFile(t, testdata(t, source))}
	return harness.CompileFiles(t, strings.TrimSuffix(source, ".c"), files, flags...)
}

// ownName drops what a profile adds to tell namesakes apart.
func ownName(function *profile.Function) string {
	name, _, _ := strings.Cut(function.Name, " (")
	return name
}

// pythonLines returns a sample's Python frames, innermost first, as "function file:line".
func pythonLines(sample *profile.Sample) (lines []string) {
	for _, location := range sample.Location {
		at := location.Line[0]
		if name := ownName(at.Function); name == FrameGC || name == FrameCut {
			lines = append(lines, name)
		} else if location.Mapping == nil && at.Function.Filename != "" {
			lines = append(lines, fmt.Sprintf("%s %s:%d", name, at.Function.Filename, at.Line))
		}
	}
	return lines
}

// outline returns the names in a sample's stack that are among those given,
// outermost first, and without the scopes that older versions do not know.
func outline(sample *profile.Sample, among ...string) []string {
	var names []string
	for _, name := range harness.Frames(sample) {
		name, _, _ = strings.Cut(name, " (")
		if name = name[strings.LastIndex(name, ".")+1:]; slices.Contains(among, name) {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
