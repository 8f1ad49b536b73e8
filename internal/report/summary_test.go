package report

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/pprofout"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const ms = 1_000_000

type (
	key    = attribution.Key
	values = attribution.Values
)

// run is a made-up run of two seconds.
type run struct {
	pprofout.Run
	catalog pprofout.Catalog
	blame   attribution.Blame
}

func newRun(devices int) *run {
	r := &run{Run: pprofout.Run{Program: "train", End: 2000 * ms, UsedCUDA: true}}
	for i := range int64(devices) {
		r.blame.Timed = true
		r.catalog.Devices = append(r.catalog.Devices, pprofout.Device{Label: fmt.Sprint("cuda:", i), Name: "NVIDIA H100 80GB HBM3"})
		r.blame.Devices = append(r.blame.Devices, attribution.DeviceTotals{
			Device: attribution.DeviceID(i + 1), FirstStart: (400 + i) * ms, LastEnd: (1900 + i) * ms, Busy: 900 * ms, Idle: 600 * ms,
		})
	}
	return r
}

// stack takes frames from the root, each "function|module|file|line" or a prefix of that.
func (r *run) stack(frames ...string) attribution.StackID {
	var ids []pprofout.LocationID
	for _, frame := range slices.Backward(frames) {
		field := strings.Split(frame+"|||", "|")
		line, _ := strconv.ParseInt(field[3], 10, 64)
		location := pprofout.Location{Lines: []pprofout.Line{{Function: field[0], File: field[2], Line: line}}}
		if field[1] != "" {
			r.catalog.Modules = append(r.catalog.Modules, pprofout.Module{Path: "/lib/" + field[1]})
			location.Module = pprofout.ModuleID(len(r.catalog.Modules))
		}
		r.catalog.Locations = append(r.catalog.Locations, location)
		ids = append(ids, pprofout.LocationID(len(r.catalog.Locations)))
	}
	r.catalog.Stacks = append(r.catalog.Stacks, pprofout.Stack{Locations: ids})
	return attribution.StackID(len(r.catalog.Stacks))
}

func (r *run) row(k key, v values) {
	r.blame.Rows = append(r.blame.Rows, attribution.Row{Key: k, Values: v})
}

// wait adds time on one kernel, or in the driver when kernel is "".
func (r *run) wait(stack attribution.StackID, reason attribution.Reason, kernel string, ns, syncs int64) {
	leaf := attribution.Leaf{Kind: attribution.Driver}
	if kernel != "" {
		r.catalog.Kernels = append(r.catalog.Kernels, pprofout.Kernel{Name: kernel})
		leaf = attribution.Leaf{Kind: attribution.After, Kernel: attribution.KernelID(len(r.catalog.Kernels))}
		if r.blame.Timed {
			leaf.Kind = attribution.GPUWork
		}
	}
	r.row(key{Stack: stack, Reason: reason, Leaf: leaf}, values{Wait: ns})
	r.row(key{Stack: stack, Reason: reason}, values{Syncs: syncs})
}

func (r *run) profile() *profile.Profile { return pprofout.Build(&r.blame, &r.catalog, r.Run) }

func (r *run) summary(t *testing.T, width int) string {
	t.Helper()
	var text strings.Builder
	if err := Summary(&text, r.profile(), Options{Width: width}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func typicalRun(devices int) *run {
	r := newRun(devices)
	r.CostNs = 4200_000
	const main = "main|train|/src/train.cu|90"
	step := r.stack(main, "step|train|/src/train.cu|42", "cudaStreamSynchronize")
	r.wait(step, attribution.Explicit, "heavy", 450*ms, 1000)
	r.wait(step, attribution.Explicit, "light", 147*ms, 200)
	r.wait(step, attribution.Explicit, "", 3*ms, 0)
	r.wait(r.stack(main, "fetch|train|/src/io.cu|17", "cudaMemcpy"), attribution.BlockingCopy, "heavy", 100*ms, 20)
	r.wait(r.stack(main, "cudaFree"), attribution.Free, "", 35_500, 1)

	parse := r.stack(main, "parse|train|/src/io.cu|30", "strtod|libc.so.6")
	r.row(key{Stack: parse, State: attribution.Running}, values{GPUIdle: 200 * ms, Gaps: 15})
	r.row(key{Stack: r.stack(main, "parse|train|/src/io.cu|31"), State: attribution.Running}, values{GPUIdle: 100 * ms, Gaps: 5})
	r.row(key{
		Stack: r.stack(main, "next_batch|train|/src/queue.h|8", "pthread_cond_wait|libc.so.6"), State: attribution.Blocked,
		Meanwhile: r.stack("decode|train|/src/jpeg.cc|41"),
	}, values{GPUIdle: 250 * ms, Gaps: 20})
	launch := r.stack(main, "step|train|/src/train.cu|40", "cudaLaunchKernel")
	r.row(key{Stack: launch, Leaf: attribution.Leaf{Kind: attribution.LaunchLatency}}, values{GPUIdle: 25 * ms})
	r.row(key{Stack: step, Leaf: attribution.Leaf{Kind: attribution.LaunchLatency}}, values{GPUIdle: 15 * ms})
	r.row(key{Stack: launch, Leaf: attribution.Leaf{Kind: attribution.Unsampled}}, values{GPUIdle: 10 * ms, Gaps: 1})
	return r
}

func untimedRun() *run {
	r := typicalRun(0)
	r.Simulated = true
	r.Notices = []string{"CUPTI was not found, so each wait ends in the last work that it covers. " +
		"Install the CUDA toolkit, and record again to see GPU times."}
	return r
}

func runWithoutCUDA() *run {
	r := newRun(0)
	r.UsedCUDA = false
	return r
}

// crowdedRun has too much of everything, and names that would drive a terminal.
func crowdedRun(devices int) *run {
	r := typicalRun(devices)
	r.Program = "evil\x1b[2J\n\u202e"
	r.blame.Devices[0].Busy, r.blame.Devices[0].Unknown = 800*ms, 100*ms
	for i := range int64(10) {
		long := strings.Repeat("訓練e\u0301", 30)
		r.wait(r.stack(fmt.Sprintf("%s\a|train|/src/\xffa.cu|%d", long, i+1), "cudaFree"), attribution.Free, "k\r"+long, (900+i)*ms, 1)
		r.Losses = append(r.Losses, pprofout.Loss{Count: 12345 + i, What: "records lost because the rings were full"})
		r.Notices = append(r.Notices, long+long)
	}
	return r
}

func TestSummary(t *testing.T) {
	for name, text := range map[string]string{
		"typical": typicalRun(1).summary(t, 80),
		"narrow":  typicalRun(2).summary(t, 50),
		"untimed": untimedRun().summary(t, 80),
		"no-cuda": runWithoutCUDA().summary(t, 0),
		"crowded": crowdedRun(8).summary(t, 80),
	} {
		golden := "testdata/" + name + ".txt"
		if *update {
			if err := os.WriteFile(golden, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(golden); err != nil || text != string(want) {
			t.Errorf("%s (%v):\n%s\nwant:\n%s", name, err, text, want)
		}
	}
}

func checkFitsScreen(t *testing.T, text string, width int) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if len(lines) > screenHeight {
		t.Errorf("width %d: %d lines, want at most %d", width, len(lines), screenHeight)
	}
	for _, line := range lines {
		if columns(line) > width || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("width %d: line %q is too wide or not printable", width, line)
		}
	}
}

func TestSummaryFitsEveryWidth(t *testing.T) {
	for _, r := range []*run{typicalRun(1), untimedRun(), crowdedRun(2)} {
		for width := 1; width <= 200; width++ {
			checkFitsScreen(t, r.summary(t, width), width)
		}
	}
}

func TestForeignProfileIsRefused(t *testing.T) {
	err := Summary(io.Discard, &profile.Profile{}, Options{Width: 80})
	if err == nil || !strings.Contains(err.Error(), "not a gpublame profile") {
		t.Errorf("error = %v, want one that says it is not a gpublame profile", err)
	}
}

func TestSiteIsTheUsersInnermostFrame(t *testing.T) {
	const (
		user    = "step|app|/src/app.cu|7"
		stub    = "|app|/tmp/tmpxft_1-6_app.cudafe1.stub.c|16"
		include = "|app|/usr/local/cuda/bin/../targets/x86_64-linux/include/"
	)
	for _, test := range []struct {
		want   string
		frames []string
	}{
		{"app.cu:7 step", []string{user, "cudaMalloc<int>" + include + "cuda_runtime.h|875", "libcudart_static_1f|app"}},
		{"app.cu:7 step", []string{user, "std::vector::resize|app", "copy|app|/usr/include/c++/12/bits/a.h|1"}},
		{"app.cu:7 step", []string{user, "cublasSgemm|libcublas.so.13", "0x12|libcuda.so.580.1"}},
		{"app.cu:7 step", []string{user, "read|libc.so.6|../sysdeps/read.c|26"}},
		{"app.cu:7 step", []string{user, "solve|libsolver.so"}},
		{"app.cu:7 step", []string{user, "heavy|app|/src/app.cu|1", "__device_stub__Z5heavyd" + stub, "help" + include + "crt/f.h|2"}},
		{"app.cu:7 step", []string{user, "__device_stub__Z5heavyd" + stub}},
		{"app.cu:7 step", []string{
			user, "ns::tk<ns::T>|app|/src/app.cu|2", "ns::__wrapper__device_stub_tk<ns::T>" + stub, "__device_stub__ZN2ns2tkIfEEvT_" + stub,
		}},
		{"app.cu:7 step", []string{"step|app|/src/other.cu|1", user}},
		{"util.cu:3 cudaCheck", []string{user, "cudaCheck|libcudatools.so|/src/util.cu|3"}},
		{"step in app", []string{"_start|app", "start|libc.so.6|start.c|1", "main|app", "step|app", "cudaFree|app"}},
		{"poll in libc.so.6", []string{"clone|libc.so.6", "poll|libc.so.6"}},
		{"unknown code", nil},
	} {
		r := newRun(1)
		r.row(key{Stack: r.stack(append(test.frames, "cudaLaunchKernel")...)}, values{Wait: 1})
		if got := findAll(r.profile(), nil).waits[0].site.String(); got != test.want {
			t.Errorf("site of %q = %q, want %q", test.frames, got, test.want)
		}
	}
}

// FuzzSummary checks that any profile gives an error or a summary that fits.
func FuzzSummary(f *testing.F) {
	for _, r := range []*run{typicalRun(3), untimedRun()} {
		var file strings.Builder
		if err := r.profile().WriteUncompressed(&file); err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(file.String()))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		p, err := profile.ParseUncompressed(file)
		var text strings.Builder
		if err == nil && p.CheckValid() == nil && Summary(&text, p, Options{Width: 60}) == nil {
			checkFitsScreen(t, text.String(), 60)
		}
	})
}

func BenchmarkSummary(b *testing.B) {
	r := newRun(1)
	library := slices.Repeat([]string{"at::native::dispatch|libtorch.so"}, 20)
	for i := range 50_000 {
		stack := r.stack(slices.Concat([]string{fmt.Sprintf("f%d|app|app.cu|%d", i/10, i)}, library, []string{"cudaFree"})...)
		r.wait(stack, attribution.Free, "heavy", int64(i), 1)
		r.row(key{Stack: stack}, values{GPUIdle: int64(i)})
	}
	p := r.profile()
	for b.Loop() {
		if err := Summary(io.Discard, p, Options{Width: 80}); err != nil {
			b.Fatal(err)
		}
	}
}
