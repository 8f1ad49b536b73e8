"""What the PyTorch examples share: a model, host-side preparation, and a timer."""

import sys
import time
from collections.abc import Callable

import torch

WIDTH, CLASSES, BATCH = 4096, 1000, 2048
FIXED = sys.argv[1:] == ["fixed"]


def classifier() -> tuple[torch.nn.Module, torch.optim.Optimizer]:
    """About eight milliseconds a training step on an H100."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, CLASSES)]
    model = torch.nn.Sequential(*layers).cuda()
    return model, torch.optim.SGD(model.parameters(), lr=0.01)


def tokenize(step: int, words: int = 20_000) -> list[int]:
    """Milliseconds of host work that does not depend on the GPU's results."""
    return [hash(f"word{step + i}") % 50_000 for i in range(words)]


def timed(train: Callable[[], object]) -> None:
    torch.cuda.synchronize()
    start = time.perf_counter()
    train()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.4f}")


def run_steps(step: Callable[[int], object], count: int = 200) -> None:
    """Times the steps after the first, which loads kernels and libraries."""
    step(0)
    timed(lambda: [step(i) for i in range(1, count + 1)])
