package symbols

import (
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/fixture"
)

func functionNames() map[string]string {
	return map[string]string{
		"":                            "",
		"main":                        "main",
		"memcpy@@GLIBC_2.14":          "memcpy",
		"parse.isra.0.cold":           "parse",
		"main._omp_fn.0":              "main._omp_fn.0",
		"net/http.(*Server).Serve":    "net/http.(*Server).Serve",
		"_Znonsense":                  "_Znonsense",
		"_Z5fetchPiS_.constprop.0":    "fetch",
		"_ZN5TimerD2Ev":               "Timer::~Timer",
		"_ZNK2at6Tensor4itemIfEET_v":  "at::Tensor::item<float>",
		"_ZN12_GLOBAL__N_14workEv":    "work",
		"_Z4nameB5cxx11v":             "name",
		"_ZlsRSoRK1A":                 "operator<<",
		"_ZltIiEb1AIT_ES2_":           "operator< <int>",
		"_ZNK1AcvSt6vectorIiSaIiEEEv": "A::operator std::vector<int, allocator<int>>",
		"_ZNKSt8functionIFviEEclEi":   "std::function<void (int)>::operator()",
		"_ZZ4loadiENKUlPKcE0_clES0_":  "load::{lambda#2}::operator()",
		"_ZThn8_N1A3runEv":            "non-virtual thunk to A::run",
		"_ZNSt6vectorIN2at6TensorESaIS1_EE9push_backERKS1_":                                                   "std::vector<Tensor, allocator<Tensor>>::push_back",
		"_ZNSt3mapIiNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt4lessIiESaISt4pairIKiS5_EEEixERS9_": "std::map<int, …>::operator[]",
		"_ZN4core3fmt5write17h0123456789abcdefE":                                                              "core::fmt::write",
		"_RNvXCs1234_3appNtB2_3JobNtB2_3Run3run":                                                              "<app::Job as app::Run>::run",
	}
}

func TestFunctionName(t *testing.T) {
	for symbol, want := range functionNames() {
		if got := FunctionName(symbol); got != want {
			t.Errorf("FunctionName(%s) = %q, want %q", symbol, got, want)
		}
	}
}

func TestNamesFromDWARFAreShortenedAlike(t *testing.T) {
	const text = "std::__invoke_impl<void, main(int, char**)::<lambda()>&>"
	if got, want := shortFunction(text), "std::__invoke_impl<void, main::{lambda}&>"; got != want {
		t.Errorf("shortFunction = %q, want %q", got, want)
	}
}

func kernelSymbols(t testing.TB) (symbols []string) {
	for symbol := range fixture.Addresses(t, fixture.Build(t, "g++", "-std=c++17 -c testdata/kernels.cc")) {
		if strings.HasPrefix(symbol, "_Z") {
			symbols = append(symbols, symbol)
		}
	}
	return symbols
}

func TestKernelNamesKeepTheOperation(t *testing.T) {
	var got []string
	for _, symbol := range kernelSymbols(t) {
		got = append(got, KernelName(symbol))
	}
	slices.Sort(got)
	for _, want := range []string{
		"heavy", "first_use<1>", "tiled<array<float, 3ul>, 256>", "solver::step", "private_step",
		"softmax_warp_forward<Half, Half, float, 9, false, true>",
		"vectorized_elementwise_kernel<CUDAFunctor_add<float>>",
		"vectorized_elementwise_kernel<MulFunctor<float>>",
		"elementwise_kernel<MulFunctor<float>>",
		"elementwise_kernel<direct_copy_kernel_cuda::lambda(Half)>",
		"unrolled_elementwise_kernel<direct_copy_kernel_cuda::lambda(Half)>",
		"reduce_kernel<MeanOps<float>>",
		"multi_tensor_apply_kernel<BinaryOpScalarFunctor<float>, divides<float>>",
		"DeviceReduceKernel<square, plus<float>>",
		"DeviceReduceKernel<train::lambda>",
		"DeviceReduceKernel<train::lambda#2>",
		"DeviceRadixSortOnesweepKernel<float>",
		"device_kernel<GemmUniversal<MainloopSm90TmaGmmaWarpSpecialized>>",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no kernel is named %s", want)
		}
	}
	if t.Failed() {
		t.Log(strings.Join(got, "\n"))
	}
}

func TestKernelNamesThatNoHostCompilerMakes(t *testing.T) {
	for symbol, want := range map[string]string{
		"triton_poi_fused_add_0":                            "triton_poi_fused_add_0",
		"nvjet_tst_128x256_64x4":                            "nvjet_tst_128x256_64x4",
		"loop_add_fusion.clone.1":                           "loop_add_fusion.clone.1",
		"_ZN36_GLOBAL__N__1a2b3c4d_4_a_cu_5e6f7a8b4stepEv":  "step",
		"_ZN34_INTERNAL_1a2b3c4d_4_a_cu_5e6f7a8b4stepEv":    "step",
		"__nv_static_25__1a2b3c4d_4_a_cu_5e6f7a8b__Z4stepv": "step",
	} {
		if got := KernelName(symbol); got != want {
			t.Errorf("KernelName(%s) = %q, want %q", symbol, got, want)
		}
	}
}

func TestAnAbsurdTypeIsNotDemangled(t *testing.T) {
	for count, want := range map[int]string{3: "f<", 30_000: "_Z1fIKKK"} {
		if got := FunctionName("_Z1fI" + strings.Repeat("K", count) + "iE"); !strings.HasPrefix(got, want) {
			t.Errorf("with %d consts the name is %.40q, want it to start with %q", count, got, want)
		}
	}
}

func FuzzNames(f *testing.F) {
	for symbol, text := range functionNames() {
		f.Add(symbol)
		f.Add(text)
	}
	for _, symbol := range kernelSymbols(f) {
		f.Add(symbol)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit := 4*len(text) + 2<<longestDemangledLog2
		for _, got := range []string{FunctionName(text), KernelName(text), shortFunction(text), fit(essentials([]name{parseName(text)}), 50)} {
			if len(got) > limit {
				t.Errorf("a name of %d bytes from one of %d", len(got), len(text))
			}
		}
	})
}

func BenchmarkKernelName(b *testing.B) {
	symbols := kernelSymbols(b)
	for i := 0; b.Loop(); i++ {
		KernelName(symbols[i%len(symbols)])
	}
}
