"""Trains ResNet-50 from a DataLoader, as a long job would.

Usage: training.py SECONDS
"""

import os
import sys
import time

import torch
from frameworks import resnet_step


class Noise:
    def __len__(self):
        return 32 * 400

    def __getitem__(self, index):
        return torch.rand(3, 128, 128), index % 1000


def train(seconds):
    step, steps = resnet_step(), 0
    # Each epoch has new workers.
    loader = torch.utils.data.DataLoader(Noise(), batch_size=32, num_workers=4, pin_memory=True)
    print(f"training pid={os.getpid()}", flush=True)
    end = time.monotonic() + seconds
    while True:
        for images, labels in loader:
            with torch.cuda.nvtx.range(f"step {steps}"):
                step(images, labels)
            steps += 1
            if time.monotonic() > end:
                return steps


print(f"steps={train(float(sys.argv[1]))}")
