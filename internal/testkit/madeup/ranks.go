package madeup

import (
	"fmt"

	"gpublame/attribution/event"
)

// Steps is how many a Rank has made.
const Steps = 100

// Rank returns one rank of a training job, which has computed and been in a collective
// kernel for these times, and has waited for both at one sync point.
func Rank(number int, computeMs, collectiveMs int64) *Run {
	r := New(1)
	r.Thread(event.Group{Process: "train", Thread: "main", Rank: fmt.Sprint("r", number)})
	const loop = "train||/src/train.py|"
	sync := r.Sync(r.Stack(loop+"30", "cudaStreamSynchronize"), event.Explicit, Steps, 50)
	r.Wait(sync, r.Launch(r.Stack(loop+"20", "cudaLaunchKernel"), "gemm", Steps, computeMs), computeMs)
	r.Wait(sync, r.Launch(r.Stack(loop+"25", "cudaLaunchKernel"), "ncclDevKernel_AllReduce", Steps, collectiveMs), collectiveMs)
	r.Idle(r.Stack(loop+"10", "load||/src/data.py|5"), Steps, 200)
	return r
}
