"""Scores 100 batches with a model, more slowly than it could. docs/tutorial.md mends it."""

import time

import toygpu

attention = toygpu.Kernel("attention", ms=6)
add_score = toygpu.Kernel("add_score", ms=2)
total = toygpu.Scalar()


def compute(ms: float) -> None:
    deadline = time.perf_counter() + ms / 1000
    while time.perf_counter() < deadline:
        pass


def load_vocabulary() -> dict[str, int]:
    compute(ms=9)
    return {"cat": 1, "mat": 2}


def tokenize(vocabulary: dict[str, int]) -> None:
    compute(ms=4)


def score_batches() -> float:
    for _ in range(100):
        vocabulary = load_vocabulary()
        tokenize(vocabulary)
        attention.launch()
        add_score.launch()
        score = total.item()
    return score


start = time.perf_counter()
score_batches()
print(f"scored in {time.perf_counter() - start:.2f} s")
