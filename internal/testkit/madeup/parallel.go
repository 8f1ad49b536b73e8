package madeup

import "fmt"

// The steps of the usual kinds of job, for a Cluster. Each calls before at its start, where a test plants a fault.

// The kernels of NCCL.
const (
	AllReduce     = "ncclDevKernel_AllReduce"
	AllGather     = "ncclDevKernel_AllGather"
	ReduceScatter = "ncclDevKernel_ReduceScatter"
	SendRecv      = "ncclDevKernel_SendRecv"
)

// Fault adds to a rank's step, and returns how many times as long its kernels take.
type Fault func(p *Program, step int) (slowdown float64)

// DataParallel reduces each of three buckets beside the backward pass of the next.
func DataParallel(ranks int, before Fault) func(*Program, int) {
	return func(p *Program, step int) {
		slow := before(p, step)
		p.Kernel(0, "forward", 5*slow)
		for range 3 {
			p.Kernel(0, "backward", 3*slow)
			p.Order(0, 1)
			p.Collective(1, AllReduce, "world", ranks, 0.5)
		}
		p.Order(1, 0)
		p.Kernel(0, "update", slow)
		p.Sync("read_loss")
	}
}

// Sharded gathers each layer a layer ahead, and splits its products within groups of four ranks.
func Sharded(ranks int, before Fault) func(*Program, int) {
	return func(p *Program, step int) {
		slow, shards := before(p, step), fmt.Sprint("shards", p.Rank%4)
		p.Collective(1, AllGather, shards, ranks/4, 0.4)
		for range 4 {
			p.Order(1, 0)
			p.Collective(1, AllGather, shards, ranks/4, 0.4)
			p.Kernel(0, "layer", 3*slow)
			p.Collective(0, AllReduce, fmt.Sprint("products", p.Rank/4), 4, 0.05)
		}
		p.Order(0, 1)
		p.Collective(1, ReduceScatter, shards, ranks/4, 0.2)
		p.Sync("read_loss")
	}
}

// FullySharded gathers each layer before each pass, and scatters its gradients on another stream.
func FullySharded(ranks int, before Fault) func(*Program, int) {
	return func(p *Program, step int) {
		slow := before(p, step)
		for _, pass := range []string{"forward", "forward", "backward", "backward"} {
			p.Host("unshard", 0.3)
			p.Collective(1, AllGather, "weights", ranks, 0.04)
			p.Order(1, 0)
			if p.Kernel(0, pass, 0.5*slow); pass == "backward" {
				p.Order(0, 2)
				p.Collective(2, ReduceScatter, "gradients", ranks, 0.05)
			}
		}
		p.Sync("read_loss")
	}
}

// Pipelined passes eight micro-batches through four stages and back. Each stage then reduces with its copies.
func Pipelined(ranks int, before Fault) func(*Program, int) {
	const stages, batches = 4, 8
	return func(p *Program, step int) {
		slow, stage := before(p, step), p.Rank%stages
		pass := func(kernel string, ms float64, direction int) {
			exchange := func(with int) {
				if 0 <= stage+with && stage+with < stages {
					p.Collective(0, SendRecv, fmt.Sprint("pair", min(p.Rank, p.Rank+with)), 2, 0.05)
				}
			}
			for range batches {
				exchange(-direction)
				p.Kernel(0, kernel, ms*slow)
				exchange(direction)
			}
		}
		pass("forward", 1, 1)
		pass("backward", 2, -1)
		p.Collective(0, AllReduce, fmt.Sprint("stage", stage), ranks/stages, 0.3)
		p.Sync("read_loss")
	}
}

// Healthy is no fault.
func Healthy(*Program, int) float64 { return 1 }

// LateHost makes one rank decode for some time in each step.
func LateHost(rank int, ms float64) Fault {
	return func(p *Program, _ int) float64 {
		if p.Rank == rank {
			p.Host("decode", ms)
		}
		return 1
	}
}
