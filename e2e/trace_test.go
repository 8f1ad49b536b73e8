package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

func traceOf(t testing.TB, arguments ...string) *harness.Command {
	return harness.Gpublame(t, append([]string{"trace"}, arguments...)...)
}

func traced(t testing.TB) string { return cases(t, "traced", "-ldl") }

// steady leaves out of a text trace what differs from run to run.
func steady(trace string) string {
	trace = regexp.MustCompile(`(?m)^\d+/\d+ \d+\.\d{6} | <\d+\.\d{3} us>$`).ReplaceAllString(trace, "")
	return regexp.MustCompile(`0x[0-9a-f]{8,}`).ReplaceAllString(trace, "0x…")
}

func wantLines(t *testing.T, trace string, lines ...string) {
	t.Helper()
	if got, want := steady(trace), strings.Join(lines, "\n")+"\n"; got != want {
		t.Errorf("the trace is\n%swant\n%s", got, want)
	}
}

type tracedCall struct {
	PID, TID, Depth                  int
	Start                            int64 `json:"start_ns"`
	Duration                         int64 `json:"duration_ns"`
	Function, Kernel, Digest, Module string
	Args                             map[string]any
	Result                           any
	Failed, Unfinished, Resumed      bool
}

func parseCalls(t testing.TB, log io.Reader) []tracedCall {
	t.Helper()
	var calls []tracedCall
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		var call tracedCall
		if err := json.Unmarshal(lines.Bytes(), &call); err != nil {
			t.Fatalf("%v in %s", err, lines.Bytes())
		}
		calls = append(calls, call)
	}
	if err := lines.Err(); err != nil {
		t.Fatal(err)
	}
	return calls
}

var asJSON = []string{"--format", "json", "-o", "trace.json"}

func callsOf(t testing.TB, run harness.Result) []tracedCall {
	t.Helper()
	return parseCalls(t, strings.NewReader(string(harness.ReadFile(t, filepath.Join(run.Dir, "trace.json")))))
}

//gpublame:also arm64
func TestTraceShowsArgumentsAndResults(t *testing.T) {
	t.Parallel()
	run := traceOf(t, "-e", "!cuInit,!cuDeviceGet, !*Ctx*", "-e", "!cuModuleLoadData", traced(t), "sampler").Run()
	if run.Status != 3 || run.Stdout != "4\n" {
		t.Errorf("want the program's own status and output: %v", run)
	}
	wantLines(t, regexp.MustCompile(`digest=[0-9a-f]{16}`).ReplaceAllString(run.Stderr, "digest=…"),
		`cuModuleGetFunction(hfunc=[0x…], hmod=0x…, name="heavy") = CUDA_SUCCESS`,
		`cuModuleGetFunction(hfunc=[0x…], hmod=0x…, name="light") = CUDA_SUCCESS`,
		`cuDeviceGetName(name="gpublame simulated GPU", len=64, dev=0) = CUDA_SUCCESS`,
		`cuDeviceGetAttribute(pi=[32], attrib=CU_DEVICE_ATTRIBUTE_WARP_SIZE, dev=0) = CUDA_SUCCESS`,
		`cuMemAlloc_v2(dptr=[0x…], bytesize=4096) = CUDA_SUCCESS`,
		`cuStreamCreate(phStream=[0x…], Flags=1) = CUDA_SUCCESS`,
		`cuMemcpyHtoD_v2(dstDevice=0x…, srcHost=0x…, ByteCount=16) = CUDA_SUCCESS`,
		`cuLaunchKernel(f=0x…, gridDimX=7, gridDimY=1, gridDimZ=1, blockDimX=64, blockDimY=1, blockDimZ=1, sharedMemBytes=0, `+
			`hStream=0x…, kernelParams=0x…, extra=NULL) = CUDA_SUCCESS kernel="heavy"`,
		`cuLaunchKernelEx(config={gridDimX=2, gridDimY=3, gridDimZ=4, blockDimX=32, blockDimY=1, blockDimZ=1, sharedMemBytes=0, `+
			`hStream=0x…, attrs=NULL, numAttrs=0}, f=0x…, kernelParams=0x…, extra=NULL) = CUDA_SUCCESS kernel="light"`,
		`cuStreamSynchronize(hStream=0x…) = CUDA_SUCCESS`,
		`cuMemcpyDtoH_v2(dstHost=0x…, srcDevice=0x…, ByteCount=16) = CUDA_SUCCESS digest=…`,
		`cuModuleGetFunction(hfunc=0x…, hmod=0x…, name="no \"such\"\n\u001b[2Jkernel") = CUDA_ERROR_NOT_FOUND`)
}

//gpublame:also race
func TestTraceAsJSON(t *testing.T) {
	t.Parallel()
	run := traceOf(t, append(asJSON, "-e", "cuMemAlloc,cuLaunchKernel,cuStreamSync*,cuMemcpyDtoH", traced(t), "sampler")...).Run()
	calls := callsOf(t, run)
	if len(calls) != 4 || run.Stderr != "" {
		t.Fatalf("got %+v, want four calls and nothing on stderr: %v", calls, run)
	}
	allocation, launch, sync, fetch := calls[0], calls[1], calls[2], calls[3]
	if got := allocation.Args["dptr"].([]any)[0]; got != fetch.Args["srcDevice"] {
		t.Errorf("the allocation gave %v, but the copy read %v", got, fetch.Args["srcDevice"])
	}
	if launch.Kernel != "heavy" || launch.Args["gridDimX"] != 7.0 || launch.Result != "CUDA_SUCCESS" || launch.TID != launch.PID {
		t.Errorf("the launch is %+v", launch)
	}
	if ran := time.Duration(sync.Start + sync.Duration - launch.Start); ran < 20*time.Millisecond || fetch.Start < sync.Start+sync.Duration {
		t.Errorf("the times do not fit a kernel of 20 ms: %+v", calls)
	}
}

func TestTraceOfFailuresAndSummary(t *testing.T) {
	t.Parallel()
	wantLines(t, traceOf(t, "--failed", traced(t), "sampler").Run().Stderr,
		`cuModuleGetFunction(hfunc=0x…, hmod=0x…, name="no \"such\"\n\u001b[2Jkernel") = CUDA_ERROR_NOT_FOUND`)
	if polls := traceOf(t, "--failed", traced(t), "pool").Succeed().Stderr; polls != "" {
		t.Errorf("a poll's not yet is no failure:\n%s", polls)
	}
	summary := traceOf(t, "--summary", traced(t), "sampler").Run().Stderr
	if !regexp.MustCompile(`(?m)^ +3 +1 .* cuModuleGetFunction\n(?s:.*)^ +18 +1 .* all\n\z`).MatchString(summary) {
		t.Errorf("want three lookups of which one failed, and 18 calls in all:\n%s", summary)
	}
}

//gpublame:also arm64
func TestTraceNestsTheDriverInTheRuntime(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	simulation := harness.Simulation(t)
	sharedRuntime := cases(t, "runtime", simulation.LinkSharedRuntime()...)
	launch := `cuLaunchKernel(f=0x…, gridDimX=1, gridDimY=1, gridDimZ=1, blockDimX=1, blockDimY=1, blockDimZ=1, sharedMemBytes=0, ` +
		`hStream=0x…, kernelParams=0x…, extra=NULL) = CUDA_SUCCESS kernel="heavy"` + "\n"
	outer := `cudaLaunchKernel(func=0x…, gridDim={x=1, y=1, z=1}, blockDim={x=1, y=1, z=1}, args=0x…, sharedMem=0, stream=0x…) = cudaSuccess kernel="heavy"` + "\n"
	wantText(t, steady(traceOf(t, "-e", "!*Query", sharedRuntime, "every_wait").Succeed().Stderr),
		"\n"+outer+"| cuCtxGetCurrent(pctx=[0x…]) = CUDA_SUCCESS\n| "+launch+"cudaStreamSynchronize(", "kind=cudaMemcpyDeviceToHost) = cudaSuccess digest=")
	wantText(t, steady(traceOf(t, "-e", "cudaLaunchKernel", sharedRuntime, "every_wait").Succeed().Stderr), outer+"__cudaLaunchKernel(")
	staticRuntime := cases(t, "runtime", simulation.LinkStaticRuntime()...)
	wantText(t, steady(traceOf(t, "-e", "!*Query", staticRuntime, "every_wait").Succeed().Stderr), "\n"+launch)
	wantText(t, traceOf(t, "-e", "cudaMalloc", staticRuntime, "every_wait").Succeed().Stderr, "No call matched", "linked statically")

	var rows []struct {
		Function string
		Total    int64 `json:"total_ns"`
		Own      int64 `json:"own_ns"`
	}
	lines := traceOf(t, "--summary", "--format", "json", "-e", "cudaDeviceSynchronize,cuCtxSynchronize", sharedRuntime, "every_wait").Succeed().Stderr
	if err := json.Unmarshal([]byte("["+strings.Replace(lines, "\n", ",", 1)+"]"), &rows); err != nil || len(rows) != 2 || rows[0].Own != rows[0].Total-rows[1].Total {
		t.Errorf("want the outer call's own time to leave out the inner one (%v):\n%s", err, lines)
	}
}

//gpublame:also arm64
func TestTraceOfALibraryAndNVTX(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	files := []string{"small_blas.c"}
	blas := compileLocal(t, "libcublas.so.13", files, "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libcublas.so.13")
	program := compileLocal(t, "small_blas", files, blas, "-Wl,-rpath,"+filepath.Dir(blas), "-ldl")
	wantLines(t, traceOf(t, "--wrap", "all", "-e", "nvtx*,cublas*,cuMemset*", program).Succeed().Stderr,
		`nvtxDomainCreateA(name="mine") = 0x1`,
		`nvtxRangePushW(message="café") = -2`,
		`nvtxDomainRegisterStringA(domain=0x1, string="registered") = 0x…`,
		`nvtxDomainRangePushEx(domain=0x1, eventAttrib="registered") = -2`,
		`cublasSscal_v2(handle=0x…, n=16, alpha=[2.5], x=0x…, incx=1) = CUBLAS_STATUS_SUCCESS`,
		`| cuMemsetD32_v2(dstDevice=0x…, ui=2, N=16) = CUDA_SUCCESS`,
		`nvtxDomainRangePop(domain=0x1) = -2`,
		`nvtxRangePop() = -2`,
		`cublasSscal_v2(handle=0x…, n=-1, alpha=[0.1], x=0x…, incx=1) = CUBLAS_STATUS_INVALID_VALUE`)
}

//gpublame:also arm64
func TestTraceSurvivesBadPointersAndKeepsErrno(t *testing.T) {
	t.Parallel()
	run := traceOf(t, "--dump-modules", "modules", traced(t), "bad_pointers").Succeed()
	wantText(t, steady(run.Stderr), `(hfunc=0x8, hmod=NULL, name=0x10)`, `name="xxx")`, `name="`+strings.Repeat("x", 1024)+`...")`,
		`cuLaunchKernelEx(config=0x…, f=0x18,`, `desc=0x…, count=1000000)`, `cuMemAlloc_v2(dptr=0x…,`, `fname=0x…)`, "Saved 0 modules")
}

func TestTraceKeepsTheCallsBeforeACrash(t *testing.T) {
	t.Parallel()
	run := traceOf(t, "-e", "cuMem*", traced(t), "crash").Run()
	if run.Signal != syscall.SIGSEGV {
		t.Errorf("want the program's signal: %v", run)
	}
	wantLines(t, run.Stderr, `cuMemAlloc_v2(dptr=[0x…], bytesize=12345) = CUDA_SUCCESS`, `cuMemAlloc_v2(dptr=[0x…], bytesize=64) = CUDA_SUCCESS`,
		`cuMemcpyHtoD_v2(dstDevice=0x…, srcHost=0x8, ByteCount=64) = ? <unfinished>`, "gpublame: traced was killed by SIGSEGV.")
	wantLines(t, traceOf(t, traced(t), "jump").Succeed().Stderr, `cuDriverGetVersion(driverVersion=0x8) = ? <unfinished>`, `cuInit(Flags=0) = CUDA_SUCCESS`)
}

//gpublame:also race
func TestTraceShowsAHangWhileItLasts(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	command := traceOf(t, "-o", "log", traced(t), "hang").Start()
	log := func() string { text, _ := os.ReadFile(filepath.Join(command.Dir, "log")); return string(text) }
	for deadline := time.Now().Add(100 * time.Second); !strings.Contains(log(), "has been in cuCtxSynchronize() for") && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	wantText(t, log(), `kernel="heavy"`, "has been in cuCtxSynchronize() for")
	_ = command.Process.Signal(syscall.SIGTERM)
	if run := command.Wait(); run.Signal != syscall.SIGTERM {
		t.Errorf("want the signal passed on: %v", run)
	}
	wantText(t, log(), " cuCtxSynchronize() = ? <unfinished")
}

//gpublame:also race
func TestTraceFollowsForkAndExec(t *testing.T) {
	t.Parallel()
	calls := callsOf(t, traceOf(t, append(asJSON, "-e", "cuDeviceGet", traced(t), "family")...).Succeed())
	var got []string
	for _, call := range calls {
		got = append(got, fmt.Sprint(map[bool]string{true: "parent", false: "child"}[call.PID == calls[0].PID], call.Args["ordinal"]))
	}
	if want := "parent0 child0 child1 child0 child1 child2 parent0 parent1 parent2 parent3"; strings.Join(got, " ") != want {
		t.Errorf("the calls are %v, want %s", got, want)
	}
}

// piped starts a command whose stderr and stdout are pipes.
func piped(t *testing.T, command *harness.Command) (stdout *bufio.Reader, stderr *os.File) {
	t.Helper()
	var readers, writers [2]*os.File
	for i := range readers {
		var err error
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			t.Fatal(err)
		}
		defer writers[i].Close() //nolint:errcheck // the command has its own
		t.Cleanup(func() { _ = readers[i].Close() })
		_ = readers[i].SetDeadline(time.Now().Add(2 * time.Minute))
	}
	command.Stdout, command.Stderr = writers[0], writers[1]
	command.Start()
	stdout = bufio.NewReader(readers[0])
	if line, err := stdout.ReadString('\n'); line != "started\n" {
		t.Fatalf("the program printed %q, %v", line, err)
	}
	return stdout, readers[1]
}

// The calls take over twice the room that a process may fill.
//
//gpublame:also race
func TestTraceDropsNothingForASlowReader(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	const threads, each = 3, 100_000
	command := traceOf(t, "-e", "cuDeviceGet", traced(t), "flood", fmt.Sprint(each), fmt.Sprint(threads))
	_, stderr := piped(t, command)
	time.Sleep(500 * time.Millisecond)
	next := map[string]int{}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "#") {
			continue
		}
		thread, rest, _ := strings.Cut(lines.Text(), " ")
		if !strings.Contains(rest, fmt.Sprintf("ordinal=%d)", next[thread])) {
			t.Fatalf("got %s, want the thread's call number %d", lines.Text(), next[thread])
		}
		next[thread]++
	}
	for thread, count := range next {
		if count != each || len(next) != threads {
			t.Errorf("thread %s, one of %d, has %d calls, want %d", thread, len(next), count, each)
		}
	}
	if run := command.Wait(); run.Status != 0 || len(next) == 0 {
		t.Error(run)
	}
}

func TestTraceOfMoreThreadsThanRings(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	if got := len(callsOf(t, traceOf(t, append(asJSON, traced(t), "relay", "5000")...).Succeed())); got != 5000 {
		t.Errorf("got %d calls, want 5000", got)
	}
}

func TestTracedProgramOutlivesItsReader(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, gone := range []string{"gpublame", "the pipe"} {
		parallel(t, gone, func(t *testing.T) {
			command := traceOf(t, traced(t), "flood", "3000000")
			stdout, stderr := piped(t, command)
			time.Sleep(200 * time.Millisecond)
			if gone == "gpublame" {
				_ = command.Process.Kill()
			} else {
				_ = stderr.Close()
			}
			if line, err := stdout.ReadString('\n'); line != "done\n" {
				t.Errorf("the program printed %q, %v; want it to finish", line, err)
			}
			if run := command.Wait(); gone != "gpublame" && run.Status != 0 {
				t.Error(run)
			}
		})
	}
}

//gpublame:also arm64
func TestTraceShowsACallOnceUnderAnotherInterposer(t *testing.T) {
	t.Parallel()
	interposer := harness.Compile(t, "cases/interposer.c", "-DBY_HANDLE", "-shared", "-fPIC", "-ldl")
	run := traceOf(t, "-e", "cuLaunchKernel", cases(t, "calls"), "linked").With("LD_PRELOAD=" + interposer).Succeed()
	if wantText(t, run.Stdout, "saw 5 launches"); strings.Count(run.Stderr, "cuLaunchKernel(") != 5 {
		t.Errorf("want five launches: %v", run)
	}
}

func TestTraceRefusesBeforeTheProgramStarts(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	text := harness.WriteFile(t, folder, "text", []byte("1/1 0.1 cuInit(Flags=0) = CUDA_SUCCESS <1 us>\n1/1 0.1 cuInit(Flags=0) = CUDA_SUC"))
	driver := harness.ReadFile(t, harness.Simulation(t).LinkDriver()[0])
	needy := harness.Compile(t, "cases/tiny_driver.c", "-DDRIVER", "-shared", "-fPIC", "-Wl,--no-as-needed",
		harness.Compile(t, "cases/tiny_driver.c", "-DDRIVER", "-shared", "-fPIC", "-Wl,-soname,libnowhere.so"))
	for _, test := range []struct{ flag, value, want string }{
		{"--format", "xml", "choose text or json"},
		{"-e", "cublasSgemm", "matches no function"},
		{"-e", "cu[", "not a valid glob"},
		{"-o", "nowhere/log", "does not exist"},
		{"--compute-capability", "86", "such as 8.6"},
		{"--dump-modules", text, "cannot save modules in"},
		{"--cuda-lib", "", "is empty"},
		{"--cuda-lib", "absent.so", "absent.so as the driver: no such file"},
		{"--cuda-lib", folder, "libcuda.so.1 as the driver: no such file"},
		{"--cuda-lib", text, "not a shared library"},
		{"--cuda-lib", harness.WriteFile(t, folder, "cut.so", driver[:len(driver)/2]), "damaged"},
		{"--cuda-lib", harness.Simulation(t).LinkCUPTI()[0], "none of the driver's functions"},
		{"--cuda-lib", needy, "does not load: libnowhere.so"},
		{"--against", "absent.log", "absent.log: no such file"},
		{"--against", text, "text, line 2: it ends where"},
	} {
		run := traceOf(t, test.flag, test.value, "echo", "started").Run()
		if run.Status != 125 || run.Stdout != "" || !strings.Contains(run.Stderr, test.want) {
			t.Errorf("%s %s: want status 125 and %q: %v", test.flag, test.value, test.want, run)
		}
	}
	if run := traceOf(t, "-o", "/dev/full", traced(t), "copies").Run(); run.Status != 125 || !strings.Contains(run.Stderr, "no space left") {
		t.Errorf("want a full disk reported: %v", run)
	}
}

// checkOpener runs a program that uses dlopen, one dlsym a function, virtual memory and graphs.
func checkOpener(t *testing.T, on func(*harness.Command) *harness.Command) {
	program := harness.Compile(t, "opener.c", "-ldl")
	run := on(traceOf(t, append(asJSON, program)...)).Succeed()
	var got []string
	for _, call := range callsOf(t, run) {
		if got = append(got, strings.TrimSpace(call.Function[2:]+" "+call.Kernel)); call.Result != "CUDA_SUCCESS" {
			t.Errorf("%+v has not succeeded", call)
		}
	}
	want := strings.Split("Init,DeviceGet,CtxCreate_v2,ModuleLoadData,StreamCreate,MemGetAllocationGranularity,MemAddressReserve,MemCreate,MemMap,"+
		"MemSetAccess,MemsetD32_v2,ModuleGetFunction,GraphCreate,GraphAddKernelNode_v2 first,ModuleGetFunction,GraphAddKernelNode_v2 second,"+
		"GraphInstantiateWithFlags,GraphDestroy,ModuleGetFunction,StreamBeginCapture_v2,LaunchKernel captured,StreamEndCapture,"+
		"GraphInstantiateWithFlags,GraphDestroy,GraphLaunch,StreamSynchronize,GraphLaunch,MemcpyDtoH_v2,GraphExecDestroy,GraphExecDestroy,"+
		"MemUnmap,MemRelease,MemAddressFree,CtxDestroy_v2", ",")
	if !slices.Equal(got, want) || run.Stdout != "42\n" {
		t.Errorf("the calls are\n%v, want\n%v\n%v", got, want, run)
	}
	wantText(t, string(harness.ReadFile(t, filepath.Join(run.Dir, "trace.json"))), `"type":"CU_MEM_ALLOCATION_TYPE_PINNED"`,
		`"desc":[{"location.type":"CU_MEM_LOCATION_TYPE_DEVICE","location.id":0,"flags":"CU_MEM_ACCESS_FLAGS_PROT_READWRITE"}]`)

	harness.Retry(t, func() error {
		return check(on(harness.Record(t, program)).Timed(),
			about("wait", "await_stream cuStreamSynchronize first", 40, 4), about("wait", "await_stream second reason=explicit", 80, 4),
			about("wait", "fetch captured reason=blocking_copy", 60, 4),
			about("wait_cause", "launch_built cuGraphLaunch second", 80, 4), about("wait_cause", "launch_captured captured", 60, 4),
			about("gpu_time", "launch_built", 120, 4))
	})
}

func TestOpenedDriverIsTracedAndBlamed(t *testing.T) {
	harness.Slow(t)
	checkOpener(t, func(command *harness.Command) *harness.Command { return command })
}

// BenchmarkTrace reports what a call costs the program's thread, and how long a call
// takes when the program does nothing else, which is the formatter's pace.
func BenchmarkTrace(b *testing.B) {
	const calls = 1_000_000
	for _, kind := range []string{"getter", "launch"} {
		for _, flags := range []string{"bare", "--format text", "--format json", "--summary"} {
			b.Run(kind+"/"+strings.TrimLeft(flags, "-"), func(b *testing.B) {
				var onClock, onProcessor, all float64
				for b.Loop() {
					command := harness.Bare(b, traced(b), "cost", fmt.Sprint(calls), kind)
					if flags != "bare" {
						command = traceOf(b, slices.Concat(strings.Fields(flags), []string{"-o", "log"}, command.Args)...)
					}
					var clock, processor float64
					if _, err := fmt.Sscan(command.With("GPUBLAME_SIM_INSTANT=1").Succeed().Stdout, &clock, &processor); err != nil {
						b.Fatal(err)
					}
					onClock, onProcessor = onClock+clock, onProcessor+processor
					all += float64(command.ProcessState.UserTime()+command.ProcessState.SystemTime()) / calls
					_ = os.RemoveAll(command.Dir)
				}
				b.ReportMetric(onProcessor/float64(b.N), "program-ns/call")
				b.ReportMetric((all-onProcessor)/float64(b.N), "gpublame-ns/call")
				b.ReportMetric(onClock/float64(b.N), "clock-ns/call")
			})
		}
	}
}
