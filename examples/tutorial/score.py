"""Scores 100 batches with a model, more slowly than it could. docs/guide/tutorial.md mends it."""

import time

import toygpu

attention = toygpu.Kernel("attention", ms=6)
add_score = toygpu.Kernel("add_score", ms=2)
total = toygpu.Scalar()


def compute(ms: float) -> None:
    deadline = time.perf_counter() + ms / 1000
    while time.perf_counter() < deadline:
        pass


def read_batch() -> list[str]:
    compute(ms=4)
    return ["cat", "mat"]


def load_vocabulary() -> dict[str, int]:
    compute(ms=9)
    return {"cat": 1, "mat": 2}


def tokenize(batch: list[str], vocabulary: dict[str, int]) -> list[int]:
    return [vocabulary[word] for word in batch]


def score_batches() -> float:
    for _ in range(100):
        batch = read_batch()
        vocabulary = load_vocabulary()
        tokenize(batch, vocabulary)
        attention.launch()
        add_score.launch()
        score = total.item()
    return score


start = time.perf_counter()
score_batches()
print(f"scored in {time.perf_counter() - start:.2f} s")
