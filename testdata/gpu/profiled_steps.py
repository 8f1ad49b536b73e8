"""A job that runs torch.profiler for a step, twice. Each step has 20 kernels of the same length."""

import time

import torch


def step() -> None:
    for _ in range(20):
        torch.cuda._sleep(1_000_000)
    torch.cuda.synchronize()


def before() -> None:
    step()


def between() -> None:
    step()


def after() -> None:
    step()


for _ in range(5):
    step()
before()
for turn, later in enumerate([between, after]):
    with torch.profiler.profile() as trace:
        step()
    print(f"turn{turn}={sum(event.device_type.name == 'CUDA' for event in trace.events())}")
    for _ in range(3):
        time.sleep(0.1)
        step()
    later()
