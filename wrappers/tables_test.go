package wrappers

import (
	"reflect"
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
		got = append(got, table.Name+"@"+table.SymbolVersion)
	}
	if want := []string{"driver@", "runtime12@libcudart.so.12", "runtime13@libcudart.so.13"}; !slices.Equal(got, want) {
		t.Errorf("Tables() = %v, want %v", got, want)
	}
}

func TestEachSymbolHasItsOwnSignature(t *testing.T) {
	got := map[string]string{}
	for _, table := range Tables() {
		for _, function := range table.Functions {
			var params []string
			for _, param := range function.Params {
				params = append(params, param.Type.text())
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

func TestEveryValueHasALayout(t *testing.T) {
	for _, table := range Tables() {
		for _, function := range table.Functions {
			for _, param := range append(function.Params, Param{Type: function.Result}) {
				if _, found := table.Struct(param.Type.Spelling); param.Type.Class == Aggregate && !found {
					t.Errorf("%s passes %s, which %s does not lay out", function.Name, param.Type.Spelling, table.Name)
				}
			}
		}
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

func TestBuiltInTablesPrintAsTheyWereRead(t *testing.T) {
	texts := []string{driverText, runtime12Text, runtime13Text}
	for i, table := range Tables() {
		if table.Text() != texts[i] {
			t.Errorf("%s prints differently from its file", table.Name)
		}
	}
}

func TestDamagedTableNamesTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"fn\tf":                            `line 2: unexpected "fn" record with 2 columns`,
		"function\tf\t0\ti32:int\tx":       `line 2: unexpected "function" record with 5 columns`,
		"function\tf\t-1\ti32:int":         `line 2: "-1" is not a number below 2^31`,
		"function\tf\t0\ti128:big":         `line 2: type "i128:big" has an unknown class`,
		"field\tx\t0\t1\ti32:int":          `line 2: unexpected "field" record with 5 columns`,
		"struct\tb\t4\t4\nstruct\ta\t4\t4": "line 3: a is repeated or out of order",
	} {
		if _, err := ParseTable("table\tt\n" + line); err == nil || err.Error() != want {
			t.Errorf("ParseTable(%q) = %v, want %s", line, err, want)
		}
	}
	if _, err := ParseTable(""); err == nil {
		t.Error("an empty file was read as a table")
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add("table\tt\tlibt.so.1\nfunction\tf\t7\tvoid:void\tp\tstruct:struct pair\nstruct\tstruct pair\t8\t4\nfield\tv\t0\t2\tf32:float\n")
	f.Fuzz(func(t *testing.T, text string) {
		table, err := ParseTable(text)
		if err != nil {
			return
		}
		if again, err := ParseTable(table.Text()); err != nil || !reflect.DeepEqual(again, table) {
			t.Errorf("printed and read again, %#v became %#v, %v", table, again, err)
		}
	})
}

func BenchmarkTables(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Tables()
	}
}
