"""PyTorch programs that come to a bad end inside a sync.

Usage: mishaps.py assert|hang
"""

import os
import sys
import time

import torch


def finished_wait():
    torch.cuda._sleep(40_000_000)
    return x[index].item()


def last_wait(hangs):
    bad_index = index + 1000
    torch.cuda._sleep(60_000_000_000 if hangs else 200_000_000)
    result = x[index if hangs else bad_index]
    print(f"waiting pid={os.getpid()}", flush=True)
    return result.item()


x, index = torch.ones(8, device="cuda"), torch.zeros(1, dtype=torch.long, device="cuda")
# Loading a kernel for the first time would wait too.
x[index + 1].item()
finished_wait()
time.sleep(0.35)
last_wait(sys.argv[1] == "hang")
