package pprofout

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

type (
	key    = attribution.Key
	leaf   = event.Leaf
	values = attribution.Values
)

// scene is the input of run.Of, put together by name.
type scene struct {
	catalog event.Catalog
	blame   attribution.Blame
	run     event.Run
}

func newScene() *scene {
	return &scene{
		catalog: event.Catalog{Modules: []event.Module{{Path: "/absent/libdep.so"}, {Path: "/absent/app", BuildID: "c0ffee"}}},
		blame:   attribution.Blame{Timed: true},
		run:     event.Run{Program: "app", StartUnixNs: 1_700_000_000e9, Start: 1000, End: 1000 + 2e9, UsedCUDA: true},
	}
}

const (
	inLibrary event.ModuleID = 1
	inProgram event.ModuleID = 2
)

// stackOf adds a stack, given from the root. Its locations are always new entries.
func (s *scene) stackOf(locations ...event.Location) event.StackID {
	var stack event.Stack
	for _, location := range slices.Backward(locations) {
		s.catalog.Locations = append(s.catalog.Locations, location)
		stack.Locations = append(stack.Locations, event.LocationID(len(s.catalog.Locations)))
	}
	s.catalog.Stacks = append(s.catalog.Stacks, stack)
	return event.StackID(len(s.catalog.Stacks))
}

// stack adds a stack like "main step cudaMemcpy"; one that starts with "..." is truncated.
func (s *scene) stack(names string) event.StackID {
	names, truncated := strings.CutPrefix(names, "...")
	var locations []event.Location
	for name := range strings.FieldsSeq(names) {
		location := event.Location{Lines: []event.Line{{Function: name}}}
		if !strings.HasPrefix(name, "cuda") {
			location = event.Location{Module: inProgram, Address: 0x1000, Lines: []event.Line{{Function: name, SystemName: name, File: "app.cu", Line: 2}}}
		}
		locations = append(locations, location)
	}
	id := s.stackOf(locations...)
	s.catalog.Stacks[id-1].Truncated = truncated
	return id
}

func (s *scene) kernel(name, symbol string) leaf {
	s.catalog.Kernels = append(s.catalog.Kernels, event.Kernel{Name: name, SystemName: symbol})
	return leaf{Kind: event.GPUWork, Kernel: event.KernelID(len(s.catalog.Kernels))}
}

func (s *scene) add(k key, v values) {
	s.blame.Rows = append(s.blame.Rows, attribution.Row{Key: k, Values: v})
}

func (s *scene) result() *run.Run { return run.Of(&s.blame, &s.catalog, s.run) }

func (s *scene) file(t testing.TB) []byte {
	t.Helper()
	p := Encode(s.result())
	var file bytes.Buffer
	must(t, p.CheckValid())
	must(t, p.Write(&file))
	return file.Bytes()
}

// build returns the profile as a reader of its file sees it.
func (s *scene) build(t *testing.T) *profile.Profile {
	t.Helper()
	p, err := profile.ParseData(s.file(t))
	must(t, err)
	// Every scene also shows that Decode undoes Encode.
	decoded, err := Decode(p)
	must(t, err)
	wantEqual(t, "the profile of the decoded run", Encode(decoded).String(), Encode(s.result()).String())
	return p
}

// decoded returns the run that the profile holds, and the key of its first row.
func (s *scene) decoded(t *testing.T) (*run.Run, run.Key) {
	t.Helper()
	r, err := Decode(s.build(t))
	must(t, err)
	return r, r.Rows[0].Key
}

func foldedIn(r *run.Run, stack []event.LocationID) string {
	var names []string
	for _, id := range slices.Backward(stack) {
		names = append(names, r.Catalog.Locations[id-1].Lines[0].Function)
	}
	return strings.Join(names, ";")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// folded gives the functions from the root.
func folded(stack []*profile.Location) string {
	var names []string
	for _, location := range slices.Backward(stack) {
		for _, line := range slices.Backward(location.Line) {
			names = append(names, line.Function.Name)
		}
	}
	return strings.Join(names, ";")
}

func foldedSamples(p *profile.Profile) (stacks []string) {
	for _, sample := range p.Sample {
		stacks = append(stacks, folded(sample.Location))
	}
	return stacks
}

func TestSampleTypes(t *testing.T) {
	const all = "launches=1 syncs=2 gaps=3 copied=4 host_time=5 gpu_time=6 gpu_idle=7 gain=10 wait_cause=8 wait=9"
	for _, test := range []struct {
		usedCUDA, timed bool
		want            string
	}{
		{true, true, all},
		{false, false, all},
		{true, false, "launches=1 syncs=2 host_time=5 wait_cause=8 wait=9"},
	} {
		s := newScene()
		s.run.UsedCUDA, s.blame.Timed = test.usedCUDA, test.timed
		s.add(key{}, values{Launches: 1, Syncs: 2, Gaps: 3, Copied: 4, HostTime: 5, GPUTime: 6, GPUIdle: 7, WaitCause: 8, Wait: 9, Gain: 10})
		p := s.build(t)
		var got []string
		for i, sampleType := range p.SampleType {
			got = append(got, fmt.Sprintf("%s=%d", sampleType.Type, p.Sample[0].Value[i]))
		}
		wantEqual(t, "values", strings.Join(got, " "), test.want)
		wantEqual(t, "default", p.DefaultSampleType, "wait")
	}
}

func TestLeavesAreNamedAndSplitBack(t *testing.T) {
	s := newScene()
	heavy := s.kernel("heavy", "_Z5heavyd").Kernel
	stack := s.stack("main cudaMemcpy")
	for _, test := range []struct {
		leaf       leaf
		name, work string
	}{
		{leaf{Kind: event.GPUWork, Kernel: heavy}, "[gpu] heavy", "heavy"},
		{leaf{Kind: event.GPUWork}, "[gpu] kernel", "kernel"},
		{leaf{Kind: event.GPUWork, Work: event.CopyDtoH}, "[gpu] copy DtoH", "copy DtoH"},
		{leaf{Kind: event.GPUWork, Work: event.MemsetWork}, "[gpu] memset", "memset"},
		{leaf{Kind: event.After, Kernel: heavy}, "[after heavy]", "heavy"},
		{leaf{Kind: event.After, Work: event.CopyHtoD}, "[after copy HtoD]", "copy HtoD"},
		{leaf{Kind: event.GraphWork}, "[after graph]", "graph"},
		{leaf{Kind: event.HostFunction}, "[host function]", ""},
		{leaf{Kind: event.StreamOperation}, "[stream operation]", ""},
		{leaf{Kind: event.LaunchLatency}, "[launch latency]", ""},
		{leaf{Kind: event.Driver}, "[driver]", ""},
		{leaf{Kind: event.Unknown}, "[unknown]", ""},
		{leaf{Kind: event.Unsampled}, "[unsampled]", ""},
	} {
		s.blame.Rows = nil
		s.add(key{Stack: stack, Leaf: test.leaf}, values{Wait: 1})
		sample := s.build(t).Sample[0]
		wantEqual(t, "stack", folded(sample.Location), "main;cudaMemcpy;"+test.name)
		r, key := s.decoded(t)
		wantEqual(t, "leaf", []any{key.Leaf, r.Work(key.Leaf)}, []any{test.leaf, test.work})
	}
}

func TestAKernelMayBeNamedLikeAKindOfWork(t *testing.T) {
	for _, name := range []string{"copy", "memset", "graph"} {
		s := newScene()
		want := s.kernel(name, name)
		want.Kind = event.After
		s.add(key{Leaf: want}, values{Wait: 1})
		_, key := s.decoded(t)
		wantEqual(t, name, key.Leaf, want)
	}
}

func TestStacksAreJoinedAndSplitBack(t *testing.T) {
	s := newScene()
	launch := s.stack("start main replay cudaGraphLaunch")
	for _, test := range []struct {
		key         key
		want, parts string
	}{
		{key{}, "[unknown launch]", "|||"},
		{key{Stack: s.stack("...step cudaFree")}, "[truncated];step;cudaFree", "step|cudaFree||"},
		{key{Stack: s.stack("")}, "[truncated]", "|||"},
		{key{Stack: s.stackOf(event.Location{Lines: []event.Line{{Function: "[python gc]"}}})}, "[python gc]", "[python gc]|||"},
		{
			key{Stack: s.stack("main await"), Meanwhile: s.stack("...decode")},
			"main;await;[meanwhile];[truncated];decode", "main;await|||decode",
		},
		{
			key{Stack: launch, Captured: s.stack("start main capture cudaLaunchKernel")},
			"start;main;replay;cudaGraphLaunch;[captured];capture;cudaLaunchKernel",
			"start;main;replay|cudaGraphLaunch|capture;cudaLaunchKernel|",
		},
		{
			key{Stack: launch, Captured: launch},
			"start;main;replay;cudaGraphLaunch;[captured];cudaGraphLaunch", "start;main;replay|cudaGraphLaunch|cudaGraphLaunch|",
		},
		{
			key{Stack: launch, Captured: s.stack("...start cudaMemset")},
			"start;main;replay;cudaGraphLaunch;[captured];[truncated];start;cudaMemset",
			"start;main;replay|cudaGraphLaunch|start;cudaMemset|",
		},
	} {
		s.blame.Rows = nil
		s.add(test.key, values{Wait: 1})
		sample := s.build(t).Sample[0]
		wantEqual(t, "stack", folded(sample.Location), test.want)
		r, key := s.decoded(t)
		call, host := r.Catalog.Split(key.Stack)
		frames := func(id event.StackID) string { return foldedIn(r, event.Entry(r.Catalog.Stacks, id).Locations) }
		wantEqual(t, "parts", foldedIn(r, host)+"|"+call+"|"+frames(key.Captured)+"|"+frames(key.Meanwhile), test.parts)
		wantEqual(t, "truncated", event.Entry(r.Catalog.Stacks, key.Stack).Truncated, strings.HasPrefix(test.want, "[truncated]"))
	}
}

func TestLabels(t *testing.T) {
	s := newScene()
	s.catalog.Groups = []event.Group{{Process: "app", Thread: "load\x1ber\xff", Rank: "3"}}
	s.catalog.Devices = []event.Device{{Label: "cuda:0"}}
	s.add(key{Group: 1, Device: 1, Stream: 1, Reason: event.QueueFull, State: event.Runnable}, values{Wait: 1})
	s.add(key{Stream: attribution.OtherStreams, Phase: attribution.OneOff, Via: attribution.ViaWholeDevice}, values{Wait: 1})
	p := s.build(t)
	wantEqual(t, "labels", p.Sample[0].Label, map[string][]string{
		"process": {"app"}, "thread": {"load\ufffder\ufffd"}, "rank": {"r3"}, "gpu": {"cuda:0"},
		"stream": {"s0"}, "reason": {"queue_full"}, "state": {"runnable"},
	})
	wantEqual(t, "labels", p.Sample[1].Label, map[string][]string{"stream": {"other"}, "phase": {"one_off"}, "via": {"whole_device"}})
}

// threadNames maps names from a program to their labels.
func threadNames() map[string]string {
	return map[string]string{
		"12": "t12", "7z": "t7z", "-1": "t-1", ":4": "t:4", "5ms:": "t5ms:", "1:2": "t1:2",
		"3d_loader": "3d_loader", "pool-1": "pool-1", "worker:0": "worker:0",
		"job" + strings.Repeat("9", 20): "job" + strings.Repeat("9", 17) + "_999",
	}
}

func TestLabelValuesDoNotLookLikeNumbers(t *testing.T) {
	for name, want := range threadNames() {
		s := newScene()
		s.catalog.Groups = []event.Group{{Thread: name}}
		s.add(key{Group: 1}, values{Wait: 1})
		wantEqual(t, name, s.build(t).Sample[0].Label[LabelThread], []string{want})
	}
}

func TestIdenticalSamplesAreMerged(t *testing.T) {
	s := newScene()
	s.blame.Timed = false
	s.catalog.Groups = []event.Group{{Thread: "a"}, {Thread: "a"}, {Thread: "b"}}
	for group := range event.GroupID(3) {
		s.add(key{Stack: s.stack("main cudaFree"), Leaf: s.kernel("heavy", "_Z5heavyd"), Group: group + 1}, values{Wait: 10, Syncs: 1})
	}
	s.add(key{Stack: s.stack("main cudaMemcpy")}, values{Copied: 8}) // a type that is left out
	p := s.build(t)
	wantEqual(t, "stacks", foldedSamples(p), slices.Repeat([]string{"main;cudaFree;[gpu] heavy"}, 2))
	wantEqual(t, "values", [][]int64{p.Sample[0].Value, p.Sample[1].Value}, [][]int64{{0, 2, 0, 0, 20}, {0, 1, 0, 0, 10}})
	wantEqual(t, "locations", len(p.Location), 3)
}

func TestNamesakes(t *testing.T) {
	type function struct {
		module       event.ModuleID
		symbol, file string
	}
	for name, want := range map[string]map[function]string{
		"static in C":      {{inProgram, "f", "/s/a.c"}: "f (a.c)", {inProgram, "f", "/s/b.c"}: "f (b.c)"},
		"static in C++":    {{inProgram, "_ZL1fv", "/s/x/u.cc"}: "f (x/u.cc)", {inProgram, "_ZL1fi", "/s/y/u.cc"}: "f (y/u.cc)"},
		"static, global":   {{inProgram, "_ZN1nL1fEv", "a.cc"}: "f (a.cc)", {inProgram, "_ZN1n1fEv", "b.cc"}: "f (b.cc)"},
		"no source":        {{inProgram, "f", ""}: "f (app)", {inLibrary, "f", ""}: "f (libdep.so)"},
		"overloads":        {{inProgram, "_Z1fi", "a.cc"}: "f", {inLibrary, "_Z1fd", "b.cc"}: "f"},
		"static templates": {{inProgram, "_ZL1fIiEvv", "a.cc"}: "f", {inProgram, "_ZL1fIdEvv", "a.cc"}: "f"},
		"shared header":    {{inProgram, "f", "/s/x/../f.h"}: "f", {inLibrary, "", "/s/f.h"}: "f"},
		"line missing":     {{inProgram, "f", "a.c"}: "f", {inProgram, "f", ""}: "f"},
		"the CUDA call":    {{inLibrary, "f", ""}: "f", {0, "", ""}: "f"},
	} {
		s := newScene()
		functions := slices.Collect(maps.Keys(want))
		for _, f := range functions {
			s.add(key{Stack: s.stackOf(event.Location{Module: f.module, Lines: []event.Line{{Function: "f", SystemName: f.symbol, File: f.file, Line: 1}}})}, values{Wait: 1})
		}
		got := map[function]string{}
		for i, stack := range foldedSamples(s.build(t)) {
			got[functions[i]] = stack
		}
		wantEqual(t, name, got, want)
	}
}

func TestKernelsThatShareANameAreKeptApart(t *testing.T) {
	s := newScene()
	stack := s.stack("main")
	for _, kernel := range []event.Kernel{{Name: "sum", SystemName: "a"}, {Name: "sum", SystemName: "b"}, {Name: "other", SystemName: "c"}} {
		s.add(key{Stack: stack, Leaf: s.kernel(kernel.Name, kernel.SystemName)}, values{Wait: 1})
	}
	s.add(key{Stack: stack, Leaf: leaf{Kind: event.After, Kernel: 1}}, values{Wait: 1})
	wantEqual(t, "stacks", foldedSamples(s.build(t)), []string{
		"main;[gpu] sum #e8b7be43", "main;[gpu] sum #71beeff9", "main;[gpu] other", "main;[after sum #e8b7be43]",
	})
}

// largeScene has stacks of 64 frames, each with a launch, a wait and idle time.
func largeScene(stacks int) *scene {
	const depth, locations, kernels = 64, 20_000, 500
	s := newScene()
	s.catalog.Groups, s.catalog.Devices = []event.Group{{Process: "app", Thread: "main"}}, []event.Device{{Label: "cuda:0"}}
	for i := range locations {
		s.catalog.Locations = append(s.catalog.Locations, event.Location{Module: event.ModuleID(1 + i%2), Address: uint64(16 * i), Lines: []event.Line{
			{Function: fmt.Sprint("ns::function", i/4), SystemName: "", File: fmt.Sprintf("/src/file%d.cc", i/50), Line: int64(i % 400)},
		}})
	}
	for i := range kernels {
		s.kernel(fmt.Sprint("kernel", i/2), fmt.Sprint("_Z6kernel", i))
	}
	for i := range stacks {
		var stack event.Stack
		for level := range depth {
			stack.Locations = append(stack.Locations, event.LocationID(1+(i>>(level/4)*31+level*307)%locations))
		}
		s.catalog.Stacks = append(s.catalog.Stacks, stack)
		k := key{Stack: event.StackID(i + 1), Group: 1, Device: 1, Stream: attribution.StreamLabel(1 + i%4)}
		s.add(k, values{GPUIdle: int64(i + 1), Gaps: 1})
		k.Leaf = leaf{Kind: event.GPUWork, Kernel: event.KernelID(1 + i%kernels)}
		s.add(k, values{GPUTime: int64(3*i + 1), Launches: 1})
		k.Reason = event.Explicit
		s.add(k, values{Wait: int64(2*i + 1)})
	}
	return s
}

func TestSameInputGivesTheSameFile(t *testing.T) {
	s := largeScene(600)
	if !bytes.Equal(s.file(t), s.file(t)) {
		t.Error("two builds differ")
	}
}

// After the program ends, the profile is due within half a second.
func BenchmarkBuild(b *testing.B) {
	for _, stacks := range []int{1000, 50_000} {
		s := largeScene(stacks)
		b.Run(fmt.Sprint("stacks=", stacks), func(b *testing.B) {
			for b.Loop() {
				Encode(s.result())
			}
		})
		b.Run(fmt.Sprint("and write/stacks=", stacks), func(b *testing.B) {
			var file bytes.Buffer
			for b.Loop() {
				file.Reset()
				must(b, Encode(s.result()).Write(&file))
			}
			b.ReportMetric(float64(file.Len()), "file-bytes")
		})
	}
}
