package skiplist

import (
	"regexp"
	"slices"
	"testing"

	"gpublame/wrappers"
)

// TestEveryFunctionHasTheRoleThatItsNameImplies states the roles a second way, by
// naming convention, so that a function which a new CUDA adds cannot go unnoticed.
func TestEveryFunctionHasTheRoleThatItsNameImplies(t *testing.T) {
	conventions := []struct {
		name string
		want Role
	}{
		{`Graph.*Node|^cudaGetDeviceProperties$|GetAllocation|RetainAllocation`, Flagged},
		{`^cuInit$`, Init},
		{`ProfilerStart`, ProfilerStart},
		{`ProfilerStop`, ProfilerStop},
		{`GraphLaunch`, GraphLaunch},
		{`HostFunc|AddCallback`, HostFunction},
		{`Launch`, Launch},
		{`Memcpy`, Copy},
		{`Memset`, Memset},
		{`Synchronize`, Sync},
		{`Query`, Poll},
		{`EventRecord|RecordEvent`, Event},
		{`WaitEvent`, EventWait},
		{`EventCreate`, EventCreate},
		{`Ipc.*EventHandle`, EventShare},
		{`EventDestroy`, EventDestroy},
		{`StreamCreate`, Stream},
		{`StreamDestroy`, StreamDestroy},
		{`BeginCapture`, CaptureBegin},
		{`EndCapture`, CaptureEnd},
		{`Graph(Instantiate|Clone|ExecUpdate)`, GraphCopy},
		{`Graph(Exec)?Destroy`, GraphDestroy},
		{`Ctx(Create|Attach|Retain|(Set|Push|Pop)Current)|(Set|Init)Device$`, Context},
		{`CtxDestroy|Reset$|ThreadExit`, ContextDestroy},
		{`FreeAsync|Mem(Unmap|Release|AddressFree)`, Release},
		{`Free|HostUnregister|ArrayDestroy`, Free},
		{`[Aa]lloc|HostRegister|Array(3D)?Create|Mem(Create|Map|AddressReserve|SetAccess)$`, Alloc},
		{`(Module|Library|Func)(Load|Unload)`, Module},
		{`Async$|(Wait|Write)Value|BatchMemOp|GraphUpload|[Mm]apResources`, StreamOp},
	}
	var patterns []*regexp.Regexp
	for _, convention := range conventions {
		patterns = append(patterns, regexp.MustCompile(convention.name))
	}
	list := Builtin()
	for _, table := range wrappers.Tables() {
		for _, function := range table.Functions {
			got := list.Role(function.Name)
			i := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(wrappers.BaseName(function.Name)) })
			if i >= 0 && got != conventions[i].want {
				t.Errorf("%s is %v, want %v", function.Name, got, conventions[i].want)
			} else if i < 0 && got.ServesBlame() {
				t.Errorf("%s is %v, want no role", function.Name, got)
			}
		}
	}
}

func TestOnlyGettersThatCannotBlockAreSkipped(t *testing.T) {
	list := Builtin()
	expect(t, list, Skipped, "cuCtxGetDevice_v2", "cuCtxGetCurrent", "cuDevicePrimaryCtxGetState", "cuPointerGetAttributes",
		"cuStreamIsCapturing_ptsz", "cuGetErrorString", "cuGetExportTable", "cuGetProcAddress_v2", "cudaGetDevice", "cudaGetLastError")
	expect(t, list, Flagged, "cuMemGetInfo_v2", "cuCtxSetLimit", "cuKernelGetFunction", "cuFuncGetAttribute",
		"cuDevicePrimaryCtxRelease_v2", "cuEventElapsedTime", "cudaDeviceSetLimit")
}

func TestEveryBuiltInLineDecidesAFunction(t *testing.T) {
	rules, err := parseRules("builtin.txt", builtinText)
	if err != nil {
		t.Fatal(err)
	}
	decides := map[int]bool{}
	for _, i := range flagAll(wrappers.Tables()).apply(rules).decider {
		decides[i] = true
	}
	for i, r := range rules {
		if !decides[i] {
			t.Errorf("builtin.txt:%d: %s has no effect", r.line, r.pattern)
		}
	}
}

func TestStaticAndSharedRuntimesAreTreatedAlike(t *testing.T) {
	for _, f := range Builtin().functions {
		if f.isRuntime && f.builtin.ServesBlame() && len(f.equivalents) == 0 {
			t.Errorf("%s is %v, but has no equivalent", f.name, f.builtin)
		}
		for _, equivalent := range f.equivalents {
			if f.isRuntime && equivalent.builtin != f.builtin {
				t.Errorf("%s is %v, but its equivalent %s is %v", f.name, f.builtin, equivalent.name, equivalent.builtin)
			}
		}
	}
}

func TestEachRoleHasItsOwnSpelling(t *testing.T) {
	for role := range roleCount {
		if got, err := parseRole(role.String()); got != role || err != nil || role.String() == "" {
			t.Errorf("role %d is spelled %q, which reads as %d, %v", role, role, got, err)
		}
	}
}

func TestListsAreIndependent(t *testing.T) {
	overridden(t, "*")
	expect(t, Builtin(), Launch, "cuLaunchKernel")
}

func BenchmarkBuiltin(b *testing.B) {
	for b.Loop() {
		Builtin()
	}
}
