package wrappers

import (
	"slices"
	"strings"
	"testing"
)

func TestBaseName(t *testing.T) {
	for symbol, want := range map[string]string{
		"cuInit":                  "cuInit",
		"cuCtxCreate_v4":          "cuCtxCreate",
		"cuMemcpy_ptds":           "cuMemcpy",
		"cuMemsetD32":             "cuMemsetD32",
		"cuMemsetD2D16_v2_ptds":   "cuMemsetD2D16",
		"cuStreamWaitValue64_v12": "cuStreamWaitValue64",
		"__cudaLaunchKernel_ptsz": "__cudaLaunchKernel",
		"solve_v":                 "solve_v",
		"cublasSgemm_v2_64":       "cublasSgemm_64",
		"":                        "",
	} {
		if got := BaseName(symbol); got != want {
			t.Errorf("BaseName(%q) = %q, want %q", symbol, got, want)
		}
	}
}

func TestTablesAreTheDriverThenTheRuntimes(t *testing.T) {
	var got []string
	for _, table := range Tables() {
		got = append(got, table.Name+"@"+table.Releases[0].Soname)
	}
	if want := []string{"driver@libcuda.so.1", "runtime12@libcudart.so.12", "runtime13@libcudart.so.13"}; !slices.Equal(got, want) {
		t.Errorf("Tables() = %v, want %v", got, want)
	}
}

func TestEachSymbolHasItsOwnSignature(t *testing.T) {
	got := map[string]string{}
	for _, table := range Tables() {
		for _, function := range table.Functions {
			var params []string
			for _, param := range function.Params {
				params = append(params, string(param.Type.Class)+":"+param.Type.Spelling)
			}
			got[table.Name+" "+function.Name] = "(" + strings.Join(params, ", ") + ")"
		}
	}
	for symbol, want := range map[string]string{
		"driver cuMemFree":                  "(u32:CUdeviceptr_v1)",
		"driver cuMemFree_v2":               "(u64:CUdeviceptr)",
		"driver cuCtxSynchronize":           "()",
		"driver cuCtxSynchronize_v2":        "(ptr:CUcontext)",
		"driver cuMemcpy2D":                 "(ptr:CUDA_MEMCPY2D_v1*)",
		"driver cuMemcpy2D_v2_ptds":         "(ptr:CUDA_MEMCPY2D*)",
		"driver cuEventCreate":              "(ptr:CUevent*, u32:unsigned int)",
		"driver cuStreamSynchronize_ptsz":   "(ptr:CUstream)",
		"driver cuProfilerStart":            "()",
		"driver cuGetProcAddress_v2_ptsz":   "", // static inline
		"runtime12 cudaMemAdvise":           "(ptr:void*, u64:size_t, u32:enum cudaMemoryAdvise, i32:int)",
		"runtime13 cudaMemAdvise":           "(ptr:void*, u64:size_t, u32:enum cudaMemoryAdvise, struct:struct cudaMemLocation)",
		"runtime13 __cudaLaunchKernel_ptsz": "(ptr:cudaKernel_t, struct:dim3, struct:dim3, ptr:void**, u64:size_t, ptr:cudaStream_t)",
		"runtime13 cudaLaunchDevice":        "", // device only
	} {
		if got[symbol] != want {
			t.Errorf("%s takes %q, want %q", symbol, got[symbol], want)
		}
	}
}

func TestDriverFunctionsHaveDistinctCUPTIIDs(t *testing.T) {
	owners := map[uint32]string{0: "no function"}
	for _, function := range Tables()[0].Functions {
		if owner, taken := owners[function.CUPTIID]; taken {
			t.Errorf("%s has id %d, which is that of %s", function.Name, function.CUPTIID, owner)
		}
		owners[function.CUPTIID] = function.Name
	}
	if owners[1] != "cuInit" || owners[307] != "cuLaunchKernel" {
		t.Errorf("ids 1 and 307 are %s and %s, want cuInit and cuLaunchKernel", owners[1], owners[307])
	}
}

func TestLaunchAndCopyOperandsCanBeFound(t *testing.T) {
	driver := Tables()[0]
	for _, want := range []struct {
		name, field string
		offset      int
	}{
		{"CUlaunchConfig", "hStream", 32},
		{"CUDA_MEMCPY2D", "WidthInBytes", 112},
		{"CUDA_MEMCPY2D_v1", "srcHost", 16},
		{"CUDA_MEMCPY3D", "Depth", 192},
		{"CUDA_MEMCPY3D_v1", "srcHost", 24},
		{"CUDA_MEMCPY3D_PEER", "Depth", 192},
		{"CUDA_MEMCPY3D_BATCH_OP", "dst.op.ptr.ptr", 48},
	} {
		s, _ := driver.Struct(want.name)
		if !slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Name == want.field && f.Offset == want.offset }) {
			t.Errorf("%s has no %s at %d: %v", want.name, want.field, want.offset, s.Fields)
		}
	}
	if s, found := driver.Struct("CUstream"); found {
		t.Errorf("a handle has the layout %v", s)
	}
}

func BenchmarkTables(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Tables()
	}
}

// BenchmarkRecipe is what record spends on tables and sources before it finds its library cached.
func BenchmarkRecipe(b *testing.B) {
	for _, choice := range []string{"driver", "all"} {
		b.Run(choice, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				tables, err := Select([]string{choice})
				if err == nil {
					_, err = flavor{files: map[string][]byte{}, body: recordingBody, forwardsLibraries: true}.recipe(tables)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
