package skiplist

import (
	"strings"
	"testing"

	"gpublame/internal/platform/listfile"
	"gpublame/wrappers"
)

func TestRuntimeNamesReachTheDriverCallsUnderThem(t *testing.T) {
	type roles struct{ Intercepted, FromRuntime, Direct, Unnamed Role }
	for _, test := range []struct {
		text, driver, runtime string
		want                  roles
	}{
		{"", "cuMemcpyDtoH_v2", "cudaMemcpy", roles{Copy, Copy, Copy, Copy}},
		{"", "cuLibraryLoadData", "cudaGetDevice", roles{Module, Module, Module, Module}},
		{"!*", "cuNotInTheTables", "cudaMemcpy", roles{}},

		{"cudaMemcpy", "cuMemcpyDtoH_v2_ptds", "cudaMemcpy_ptds", roles{Copy, Skipped, Copy, Skipped}},
		{"cudaMemcpy", "cuMemcpyDtoH_v2", "cudaMemcpyFromSymbol", roles{Copy, Copy, Copy, Skipped}},
		{"cudaMemcpyFromSymbol", "cuMemcpyDtoH_v2", "cudaMemcpyFromSymbol", roles{Copy, Skipped, Copy, Copy}},
		{"cudaDeviceSynchronize", "cuCtxSynchronize_v2", "cudaDeviceSynchronize", roles{Sync, Skipped, Sync, Skipped}},
		{"cudaLaunchKernel", "cuLaunchKernel", "__cudaLaunchKernel", roles{Launch, Skipped, Launch, Skipped}},
		{"cudaLaunchKernel", "cuLibraryLoadData", "cudaLaunchKernel", roles{Module, Skipped, Module, Module}},

		{"cudaFree = flagged", "cuMemFree_v2", "cudaFree", roles{Free, Flagged, Free, Flagged}},
		{"cudaFree = flagged", "cuInit", "cudaFree", roles{Init, Init, Init, Init}},
		{"cudaMemcpy = flagged", "cuMemcpy3D_v2", "cudaMemcpy", roles{Copy, Flagged, Copy, Copy}},
		{"cudaFreeAsync = free", "cuMemFreeAsync", "cudaFreeAsync", roles{Release, Free, Release, Free}},

		{"!cudaGetDevice", "cuCtxGetDevice", "cudaGetDevice", roles{Flagged, Flagged, Skipped, Flagged}},
		{"!cudaExecutionCtxGetDevice", "cuCtxGetDevice", "cudaGetDevice", roles{Flagged, Skipped, Skipped, Flagged}},
		{"cudaDeviceSetLimit = sync", "cuCtxSetLimit", "cudaDeviceSetLimit", roles{Sync, Sync, Flagged, Sync}},
		{"cudaDeviceSetLimit = sync", "cuCtxGetCurrent", "cudaDeviceSetLimit", roles{}},

		{"cuMemFree", "cuMemFree_v2", "cudaFree", roles{}},
		{"cuMemFree\ncudaFree = sync", "cuMemFree_v2", "cudaFree", roles{}},
		{"cuCtxSetLimit = sync", "cuCtxSetLimit", "cudaDeviceSetLimit", roles{Sync, Sync, Sync, Sync}},

		{"*\n!cudaMemcpy", "cuMemcpyDtoH_v2", "cudaMemcpy", roles{Copy, Copy, Copy, Copy}},
		{"*\n!cudaMemcpy", "cuMemcpyDtoH_v2", "cudaMemcpyFromSymbol", roles{Copy, Skipped, Copy, Copy}},
		{"*\ncuMemcpyDtoH\n!cudaMemcpy", "cuMemcpyDtoH_v2", "cudaMemcpy", roles{}},
	} {
		list, _ := overridden(t, test.text)
		got := roles{
			list.Intercepted(test.driver), list.Effective(test.driver, test.runtime),
			list.Effective(test.driver, ""), list.EffectiveUnnamed(test.driver),
		}
		if got != test.want {
			t.Errorf("after %q, %s under %s is %+v, want %+v", test.text, test.driver, test.runtime, got, test.want)
		}
	}
}

func TestIsRuntimeFunction(t *testing.T) {
	list := Builtin()
	for name, want := range map[string]bool{
		"cudaMemcpy": true, "cudaMemcpyAsync_ptsz": true, "__cudaLaunchKernel": true,
		"cuMemcpy": false, "cudaMyHelper": false, "": false,
	} {
		if got := list.IsRuntimeFunction(name); got != want {
			t.Errorf("IsRuntimeFunction(%q) = %v, want %v", name, got, want)
		}
	}
}

func TestEquivalentsMustNameRealFunctionsAndCoverTheRuntime(t *testing.T) {
	for text, want := range map[string]string{
		"cuMemFree cuMemFree": "cuMemFree is not a runtime function",
		"cudaFree cuFree":     "cuFree is not a driver function",
	} {
		if err := flagAll(wrappers.Tables()).linkEquivalents(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("linkEquivalents(%q) = %v, want %q", text, err, want)
		}
	}
	listed := map[string]bool{}
	for _, line := range listfile.Entries(equivalentsText) {
		listed[listfile.Words(line)[0]] = true
	}
	for name, f := range Builtin().functions {
		if f.isRuntime && len(f.equivalents) == 0 && !listed[name] {
			t.Errorf("%s has no namesake in the driver, so it needs a line", name)
		}
	}
}

func BenchmarkEffective(b *testing.B) {
	list, _ := overridden(b, "cudaMemcpy")
	for b.Loop() {
		list.Effective("cuMemcpyDtoH_v2", "cudaMemcpy")
	}
}
