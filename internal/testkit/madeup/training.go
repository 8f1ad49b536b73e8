package madeup

import (
	"fmt"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// Torch is where the made-up programs have PyTorch.
const Torch = "/venv/lib/python3.12/site-packages/torch/"

// Operators returns the frames of PyTorch's dispatcher for some operators, the outermost first.
func Operators(names ...string) (frames []string) {
	for _, name := range names {
		frames = append(frames, "at::_ops::"+name+"::call|libtorch_cpu.so")
	}
	return frames
}

// Training is a training loop with a slow DataLoader, two syncs that mask each
// other, a harmless .item(), and a compilation at the start.
func Training(devices int) *Run {
	r := New(devices)
	r.CostNs = 600 * Ms
	r.Blame.Loops = []loops.Loop{Loop(412, 100, 1100)}
	stack := func(outer []string, call string, operators ...string) event.StackID {
		return r.Stack(slices.Concat(outer, Operators(operators...), []string{call})...)
	}
	forward := func(line string, inner ...string) []string {
		return append([]string{"train||/src/train.py|90", "Module._call_impl||" + Torch + "nn/modules/module.py|1", "Model.forward||/src/model.py|" + line}, inner...)
	}
	attention := r.Launch(stack(forward("44"), "cudaLaunchKernel", "scaled_dot_product_attention"), "flash_fwd", 412, 14_000)
	gemm := r.Launch(stack(forward("44"), "cudaLaunchKernel", "linear", "addmm"), "gemm", 824, 11_000)

	tensor := forward("57", "torch::autograd::THPVariable_tensor|libtorch_python.so")
	r.Launch(stack(tensor, "cudaMemcpyAsync", "to_device", "copy_"), "copy HtoD", 412, 100)
	upload := r.Sync(stack(tensor, "cudaStreamSynchronize", "to_device", "copy_"), event.BlockingCopy, 412, 0)
	mask := r.Sync(stack(forward("63"), "cudaStreamSynchronize", "index_Tensor", "nonzero"), event.BlockingCopy, 412, 4500)
	r.Blame.Together = [][]event.StackID{{upload.Stack, mask.Stack}}
	r.Wait(upload, attention, 8500)
	r.Wait(upload, gemm, 2900)
	r.Wait(mask, gemm, 500)
	item := stack([]string{"train||/src/train.py|97"}, "cudaStreamSynchronize", "item", "_local_scalar_dense")
	r.Wait(r.Sync(item, event.BlockingCopy, 412, 100), gemm, 7400)

	next := r.Stack("train||/src/train.py|88", "_BaseDataLoaderIter.__next__||"+Torch+"utils/data/dataloader.py|1", "sem_wait|libc.so.6")
	for _, worker := range []struct {
		frame    string
		gaps, ms int64
	}{{"decode_jpeg||/src/data.py|41", 400, 10_500}, {"crop||/src/data.py|60", 12, 2000}} {
		r.Row(attribution.Key{Stack: next, State: event.Blocked, Meanwhile: r.Stack(worker.frame)}, attribution.Values{GPUIdle: worker.ms * Ms, Gaps: worker.gaps})
	}
	add := stack(forward("70"), "cudaLaunchKernel", "add_Tensor")
	r.Launch(add, "add", 200_000, 0)
	r.Idle(add, 100_000, 5200)

	r.Phase = attribution.OneOff
	r.Idle(r.Stack(forward("44", "_compile||"+Torch+"_dynamo/convert_frame.py|1")...), 1, 38_000)
	r.Phase = attribution.Repeating
	return r
}

// Loop is one of steps that take about so many milliseconds. Those in the middle are slow, and take the other times.
func Loop(steps, ms int64, slowMs ...int64) loops.Loop {
	l := loops.Loop{Frames: []loops.Frame{{Function: "train", File: "/src/train.py", Line: 90}}, Steps: steps}
	for step := range steps {
		time := ms*Ms + ms*Ms/100*(step%5-2)
		if i := step - steps/2; i >= 0 && i < int64(len(slowMs)) {
			time = slowMs[i] * Ms
			cause := loops.Cause{Frames: []loops.Frame{{Function: "save", File: "/src/train.py", Line: 30}}, Excess: time - ms*Ms}
			l.Longest = append(l.Longest, loops.Step{Number: step, Time: time, Causes: []loops.Cause{cause}})
		}
		l.Time, l.Times = l.Time+time, l.Times.With(loops.Histogram{{1, time}})
		l.Series = l.Series.With(loops.Series{First: step, Points: []loops.Point{{1, time, time}}})
	}
	return l
}

// Looping is a loop whose steps each sync so often, and run and idle for so many milliseconds. It also syncs once at the start.
func Looping(steps, syncs, busyMs, idleMs int64) *Run {
	r := New(1)
	r.Blame.Loops = []loops.Loop{Loop(steps, busyMs+idleMs)}
	sync := r.Stack("train||/src/train.py|91", "cudaStreamSynchronize")
	work := r.Launch(r.Stack("train||/src/train.py|90", "cudaLaunchKernel"), "gemm", steps, steps*busyMs)
	r.Wait(r.Sync(sync, event.Explicit, steps*syncs, 0), work, steps*busyMs)
	r.Idle(r.Stack("train||/src/train.py|92", "load||/src/train.py|5"), steps, steps*idleMs)
	r.Phase = attribution.OneOff
	r.Sync(sync, event.Explicit, 1, 0)
	return r
}

// Hosting is 100 steps that each run 10 ms on the GPU, and leave it idle for so many milliseconds in each of some functions.
func Hosting(functionsMs ...int64) *Run {
	r, step := Looping(100, 1, 10, 0), int64(10)
	r.Phase = attribution.Repeating
	for i, ms := range functionsMs {
		stack := r.Stack("train||/src/train.py|92", fmt.Sprintf("stage%d||/src/train.py|5", i))
		r.Row(attribution.Key{Stack: stack, State: event.Running}, attribution.Values{HostTime: 100 * ms * Ms, GPUIdle: 100 * ms * Ms, Gaps: 100})
		step += ms
	}
	r.Blame.Loops[0] = Loop(100, step)
	return r
}
