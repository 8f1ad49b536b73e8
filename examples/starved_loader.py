"""One DataLoader worker cannot decode batches as fast as the GPU trains on them. The fixed
form has six.

python starved_loader.py [fixed]
"""

import torch
from common import BATCH, CLASSES, FIXED, WIDTH, classifier, timed, tokenize


class Documents:
    """Each item is a whole batch of token ids."""

    def __len__(self) -> int:
        return 201

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.tensor(tokenize(index, words=120_000)[:BATCH])


model, optimizer = classifier()
embedding = torch.randn(50_000, WIDTH, device="cuda")
loader = torch.utils.data.DataLoader(Documents(), batch_size=None, num_workers=6 if FIXED else 1, pin_memory=True)
batches = iter(loader)


def train_step(tokens: torch.Tensor) -> None:
    tokens = tokens.cuda(non_blocking=True)
    loss = torch.nn.functional.cross_entropy(model(embedding[tokens]), tokens % CLASSES)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train() -> None:
    for tokens in batches:  # PROBLEM
        train_step(tokens)


train_step(next(batches))
timed(train)
