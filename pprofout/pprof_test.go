package pprofout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/attribution/event"
)

// pprof runs the real tool, fails on any warning, and returns the output with
// each run of white space as one space.
func pprof(t *testing.T, folder string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("go tool pprof needs the go command")
	}
	command := exec.Command("go", append([]string{"tool", "pprof"}, args...)...)
	command.Dir = folder
	var warnings strings.Builder
	command.Stderr = &warnings
	output, err := command.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("pprof %v: %v\n%s", args, err, &warnings)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

func TestPprofShowsWhatWasBuilt(t *testing.T) {
	if testing.Short() {
		t.Skip("go tool pprof takes seconds")
	}
	s := newScene()
	s.catalog.Groups = []event.Group{{Thread: "12"}}
	const template = "ns::Queue<int>::operator()"
	stack := s.stackOf(
		event.Location{Module: inLibrary, Address: 0x10, Lines: []event.Line{{Function: template, SystemName: template, File: "", Line: 0}}},
		event.Location{Module: inProgram, Address: 0x20, Lines: []event.Line{{Function: "step", SystemName: "_Z4stepv", File: "app.cu", Line: 2}, {Function: "main", SystemName: "main", File: "app.cu", Line: 3}}},
		event.Location{Lines: []event.Line{{Function: "cudaFree"}}},
	)
	s.add(key{Stack: stack, Leaf: s.kernel("map<Add>", "_Z3mapI3AddEvv"), Group: 1, Reason: event.Free}, values{Wait: 30e6})
	s.add(key{Stack: stack, Leaf: s.kernel("map<Mul>", "map<Mul>")}, values{Wait: 10e6})

	noModules := newScene()
	noModules.add(key{}, values{Wait: 5e6})
	untimed := newScene()
	untimed.blame.Timed = false
	untimed.add(key{Stack: untimed.stack("main")}, values{Wait: 5e6})

	threads := newScene()
	for name := range threadNames() {
		threads.catalog.Groups = append(threads.catalog.Groups, event.Group{Thread: name})
		threads.add(key{Group: event.GroupID(len(threads.catalog.Groups))}, values{Wait: 1e6})
	}

	folder := t.TempDir()
	for name, content := range map[string][]byte{
		"a": s.file(t), "bare": noModules.file(t), "untimed": untimed.file(t), "threads": threads.file(t),
		"app.cu": []byte("// one\nfree_it();\nstep();\n"),
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	want := map[string][]string{
		"-top a": {"File: app Build ID: c0ffee program: app wall time: 2s", "Type: wait", "30ms 75.00% [gpu] map<Add>", template},
		"-traces a": {
			"reason: free thread: t12 30ms [gpu] map<Add> cudaFree step (inline) main " + template, "10ms [gpu] map<Mul>",
		},
		"-list step a":                {"40ms 2:free_it();"},
		"-tags a":                     {"30ms (75.00%): free"},
		"-top -tagfocus=thread=t12 a": {"accounting for 30ms"},
		"-top a a":                    {"60ms 75.00% [gpu] map<Add>"},
		"-top a untimed":              {"of 45ms total"},
		"-top bare":                   {"File: app", "5ms 100% [unknown launch]"},
	}
	for _, label := range threadNames() {
		want["-top -tagfocus=thread="+label+" threads"] = []string{"Showing nodes accounting for"}
	}
	for args, parts := range want {
		got := pprof(t, folder, strings.Fields(args)...)
		for _, part := range parts {
			if !strings.Contains(got, part) {
				t.Errorf("pprof %s lacks %q:\n%s", args, part, got)
			}
		}
	}
}
