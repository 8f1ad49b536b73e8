"""Trains a small model on ranks that share one GPU, and makes one of them late.

Usage: torchrun --nproc-per-node 2 ranks.py LATE_RANK
"""

import sys
import time

import torch
import torch.distributed as dist

STEPS = 60


def augment():
    end = time.monotonic() + 0.04
    while time.monotonic() < end:
        sum(range(1000))


def train(is_late):
    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10)).cuda()
    model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        if is_late:
            augment()
        loss = model(torch.randn(256, 512, device="cuda")).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = loss.detach().cpu()
        dist.all_reduce(total)


# NCCL refuses two ranks on one device.
dist.init_process_group("gloo")
train(dist.get_rank() == int(sys.argv[1]))
dist.destroy_process_group()
