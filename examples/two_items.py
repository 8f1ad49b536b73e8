"""Loss and accuracy are read back on every step. Removing one .item() only moves the wait to
the other. The fixed form keeps both sums on the GPU.

python two_items.py [fixed]
"""

import torch
from common import BATCH, CLASSES, FIXED, WIDTH, classifier, run_steps, tokenize

model, optimizer = classifier()
inputs = torch.randn(BATCH, WIDTH, device="cuda")
labels = torch.randint(0, CLASSES, (BATCH,), device="cuda")
totals = torch.zeros(2, device="cuda")
history: list[float] = []


def train_step(step: int) -> None:
    tokenize(step)
    logits = model(inputs)
    loss = torch.nn.functional.cross_entropy(logits, labels)
    accuracy = (logits.argmax(dim=1) == labels).float().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if FIXED:
        totals.add_(torch.stack([loss.detach(), accuracy]))
    else:
        history.append(loss.item())  # PROBLEM
        history.append(accuracy.item())  # PROBLEM


run_steps(train_step)
