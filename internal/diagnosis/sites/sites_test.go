package sites

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"gpublame/internal/testkit/madeup"
)

// stackOf takes frames as madeup does, from the root.
func stackOf(finder *Finder, frames ...string) Stack {
	r := madeup.New(1)
	id := r.Stack(append(slices.Clone(frames), "cudaLaunchKernel")...)
	finder.Use(&r.Catalog)
	stack, _ := finder.Append(nil, id)
	return stack
}

const packages = "/venv/lib/python3.12/site-packages/"

func TestSiteIsTheUsersInnermostFrame(t *testing.T) {
	const (
		user    = "step|app|/src/app.cu|7"
		script  = "step||/src/train.py|7"
		stub    = "|app|/tmp/tmpxft_1-6_app.cudafe1.stub.c|16"
		include = "|app|/usr/local/cuda/bin/../targets/x86_64-linux/include/"
	)
	for want, stacks := range map[string][][]string{
		"app.cu:7 step": {
			{user, "cudaMalloc<int>" + include + "cuda_runtime.h|875", "libcudart_static_1f|app"},
			{user, "std::vector::resize|app", "copy|app|/usr/include/c++/12/bits/a.h|1"},
			{user, "cublasSgemm|libcublas.so.13", "0x12|libcuda.so.580.1"},
			{user, "read|libc.so.6|../sysdeps/read.c|26"},
			{user, "solve|libsolver.so"},
			{user, "thrust::sort<int>" + include + "cccl/thrust/sort.inl|3"},
			{user, "heavy|app|/src/app.cu|1", "__device_stub__Z5heavyd" + stub, "help" + include + "crt/f.h|2"},
			{user, "__device_stub__Z5heavyd" + stub},
			{user, "ns::tk<ns::T>|app|/src/app.cu|2", "ns::__wrapper__device_stub_tk<ns::T>" + stub, "__device_stub__ZN2ns2tkIfEEvT_" + stub},
			{"step|app|/src/other.cu|1", user},
		},
		"train.py:7 step": {
			{script, "linear||" + packages + "torch/nn/functional.py|1", "at::_ops::linear::call|libtorch_cpu.so"},
			{script, "f||/usr/lib/python3/dist-packages/torch/_tensor.py|1"},
			{script, "f||/home/me/pytorch/torch/_tensor.py|1"},
			{script, "_value||" + packages + "jax/_src/array.py|1", "[xla_cuda_plugin.so]|site-packages/jax_plugins/xla_cuda13/xla_cuda_plugin.so"},
			{script, "asnumpy||" + packages + "cupy/__init__.py|1"},
			{script, "run||" + packages + "triton/runtime/jit.py|1", "launch|home/me/.triton/cache/AB/__triton_launcher.so"},
			{script, "call||/tmp/torchinductor_me/ab/cab.py|1", "forward||<eval_with_key>.3|1"},
			{script, "Queue.get||/opt/conda/lib/python3.9/queue.py|1", "_find_and_load||<frozen importlib._bootstrap>|1"},
			{"step||/src/train.py|6", "<listcomp>||/src/train.py|6", "step.<locals>.<genexpr>||/src/train.py|7"},
			{script, "__init__||<string>|4"},
			{script, "[python gc]", "free|libc.so.6"},
			{script, "ffi_call|libffi.so.8", "solve|libsolver.so"},
			{script, "mha_fwd|venv/site-packages/flash_attn_2_cuda.so|/home/runner/work/csrc/flash_api.cpp|400"},
			{script, "long_add|bin/python3.13t|Objects/longobject.c|1"},
		},
		"gpt2.py:3 GPT2.forward": {{script, "GPT2.forward||" + packages + "transformers/gpt2.py|3", "f||" + packages + "torch/a.py|1"}},
		"<string>:1 <module>":    {{"<module>||<string>|1", "f||" + packages + "torch/a.py|1"}},
		"ops.py:3 nms":           {{script, "nms||" + packages + "torchvision/ops.py|3"}},
		"md.py:3 energy":         {{script, "energy||" + packages + "jax_md/md.py|3"}},
		"model.py:3 forward":     {{script, "forward||/src/torch/model.py|3"}},
		"util.cu:3 cudaCheck":    {{user, "cudaCheck|libcudatools.so|/src/util.cu|3"}},
		"step in app":            {{"_start|app", "start|libc.so.6|start.c|1", "main|app", "step|app", "[app]|app", "cudaFree|app"}},
		"bench.py:1 f":           {{"f||" + packages + "torch/bench.py|1", "at::_ops::mm::call|libtorch_cpu.so"}},
		"bench.py:2 g":           {{"g||" + packages + "torch/bench.py|2", "[libsolver.so]|libsolver.so"}},
		"ext.cu:4 solve":         {{script, "solve|src/ext.so|/src/ext.cu|4"}, {"solve|venv/site-packages/ext.so|/build/ext.cu|4"}},
		"app.cu:9 main::lambda": {
			{"main::{lambda}::operator()|app|/src/app.cu|9"}, {"main::{lambda#2}::operator()<int>|app|/src/app.cu|9"}, {"main::$_0::operator()|app|/src/app.cu|9"},
		},
		"app.cu:9 Solver::operator()": {{"Solver::operator()|app|/src/app.cu|9"}},
		"aten::index":                 {append([]string{"Py_RunMain|bin/python3.12"}, madeup.Operators("index_Tensor", "nonzero")...)},
		"poll in libc.so.6":           {{"clone|libc.so.6", "poll|libc.so.6", "[libc.so.6]|libc.so.6"}},
		"unknown code":                {nil},
	} {
		for _, frames := range stacks {
			if got := stackOf(NewFinder(nil, nil), frames...).Site().String(); got != want {
				t.Errorf("site of %q = %q, want %q", frames, got, want)
			}
		}
	}
}

func TestMineNarrowsTheUsersCode(t *testing.T) {
	t.Chdir(t.TempDir())
	project, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	installed := project + "/.venv/lib/python3.12/site-packages/"
	frames := []string{
		"main||" + project + "/run.py|1", "step||" + project + "/my (app)/loop.py|2", "generate||" + installed + "transformers/utils.py|3",
		"attend||" + installed + "vllm/attention.py|4", "solve|libsolver.so", "linear||" + installed + "torch/nn/linear.py|5",
	}
	for glob, want := range map[string]string{
		"run.py": "main", "./run.py": "main", "r?n.*": "main", "my (app)": "step", "my (app)/": "step", "*/loop.py": "step",
		".": "step", project: "step", "*.py": "attend",
		"transformers": "generate", "transformers/*.py": "generate", installed + "transformers": "generate", "libsolver.so": "solve",
		// These match nothing of the user's.
		"un.py": "", "torch": "", "[": "", "\xff\\": "",
	} {
		finder := NewFinder(nil, []string{glob})
		got := stackOf(finder, frames...).Site().Function
		if (len(finder.Unmatched()) > 0) != (want == "") || want != "" && got != want || want == "" && got != "attend" {
			t.Errorf("--mine %q gives %q, and matched nothing = %t; want %q", glob, got, (len(finder.Unmatched()) > 0), want)
		}
	}
}

func TestOperators(t *testing.T) {
	native := func(name string) string { return name + "|libtorch_cuda.so" }
	for want, frames := range map[string][]string{
		"[aten::nonzero aten::index]":         append(madeup.Operators("index_Tensor", "nonzero"), native("at::native::nonzero_cuda")),
		"[aten::nonzero]":                     {native("at::native::nonzero_out_cuda"), native("at::native::nonzero_cuda_out_impl<bool>")},
		"[aten::item aten::is_nonzero]":       madeup.Operators("is_nonzero", "item", "_local_scalar_dense"),
		"[aten::copy_ aten::to torch.tensor]": append(append([]string{native("torch::autograd::THPVariable_tensor")}, madeup.Operators("to_dtype_layout", "_to_copy", "copy_")...), native("at::native::copy_kernel_cuda")),
		"[aten::masked_fill_]":                madeup.Operators("masked_fill__Scalar"),
		"[aten::sum aten::repeat_interleave]": madeup.Operators("repeat_interleave_self_Tensor", "sum_dim_IntList"),
		"[aten::sort]":                        madeup.Operators("sort", "sort_stable"),
		"[aten::index_put_]":                  madeup.Operators("index_put_", "_index_put_impl_"),
		"[aten::mm]":                          slices.Concat(madeup.Operators("outer"), []string{"hook||/src/a.py|1"}, madeup.Operators("mm")),
		"[]":                                  {"step|app"},
	} {
		if got := fmt.Sprint(stackOf(NewFinder(nil, nil), frames...).Operators()); got != want {
			t.Errorf("operators of %q = %s, want %s", frames, got, want)
		}
	}
}

func TestKeysSurviveARebuild(t *testing.T) {
	for _, same := range [][2]Site{
		{{Function: "f", File: "/ci/1/a.cu", Line: 3}, {Function: "f", File: "src/a.cu", Line: 90}},
		{{Function: "f", Module: "/a/libx.so.1.2"}, {Function: "f", Module: "/b/libx.so.2"}},
		{{Function: "f", Module: "x.cpython-312-x86_64-linux-gnu.so"}, {Function: "f", Module: "x.cpython-313t-x86_64-linux-gnu.so"}},
	} {
		if same[0].Key() != same[1].Key() {
			t.Errorf("keys %v and %v differ", same[0].Key(), same[1].Key())
		}
	}
}

func TestAFrameworkIsKnownByItsPackage(t *testing.T) {
	for frame, want := range map[string]string{
		"asnumpy||/envs/torch/lib/python3.12/site-packages/cupy/__init__.py|1": "cupy",
		"dot||/home/jax/venv/lib/python3.12/site-packages/numpy/linalg.py|1":   "",
		"step||/home/me/torch/train.py|1":                                      "",
		"at::native::add|libtorch_cuda.so":                                     "torch",
		"cublasSdot_v2|venv/site-packages/nvidia/cublas/lib/libcublas.so.13":   "cublas",
	} {
		if got := stackOf(NewFinder(nil, nil), frame)[0].Framework; got != want {
			t.Errorf("the framework of %q = %q, want %q", frame, got, want)
		}
	}
}
