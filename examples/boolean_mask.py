"""Indexing by a boolean mask must read the result's size back from the GPU. The fixed form
uses torch.where, whose result has a known size.

python boolean_mask.py [fixed]
"""

import torch
from common import BATCH, CLASSES, FIXED, WIDTH, classifier, run_steps, tokenize

model, _ = classifier()
inputs = torch.randn(3 * BATCH, WIDTH, device="cuda")
labels = torch.randint(-100, CLASSES, (3 * BATCH,), device="cuda")
total = torch.zeros((), device="cuda")


@torch.no_grad()
def evaluate_batch(step: int) -> None:
    tokenize(step)
    losses = torch.nn.functional.cross_entropy(model(inputs), labels.clamp(min=0), reduction="none")
    if FIXED:
        total.add_(torch.where(labels >= 0, losses, 0).sum())
    else:
        total.add_(losses[labels >= 0].sum())  # PROBLEM


run_steps(evaluate_batch)
