"""DDP and FSDP jobs of two ranks with real NCCL on one GPU. Rank 1 is 30 ms late in each step.

Usage: torchrun --nproc-per-node 2 late.py JOB...    A job is ddp or fsdp, then perhaps -fixed or -traced.
"""
import os
import sys
import time

RANK = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard


def decode_large_images() -> None:
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        sum(range(50000))


def build(job: str) -> torch.nn.Module:
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Linear(256, 256)).cuda()
    if job.startswith("ddp"):
        return torch.nn.parallel.DistributedDataParallel(model)
    for layer in model:
        fully_shard(layer)
    return fully_shard(model)


def train(job: str, model: torch.nn.Module, optimizer: torch.optim.Optimizer, steps: int) -> None:
    for _ in range(steps):
        if RANK == 1 and "fixed" not in job:
            decode_large_images()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()



dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
batch = torch.randn(65536, 256, device="cuda")
for job in sys.argv[1:]:
    model = build(job)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    train(job, model, optimizer, 3)
    if "traced" in job:
        with torch.profiler.profile(with_stack=True) as profiler:
            dist.barrier()
            train(job, model, optimizer, 6)
        profiler.export_chrome_trace(f"{job}-rank{RANK}.json")
        continue
    start = time.perf_counter()
    train(job, model, optimizer, 20)
    if RANK == 0:
        print(f"{job} total={(time.perf_counter() - start) * 1e3:.1f}", flush=True)
dist.destroy_process_group()
