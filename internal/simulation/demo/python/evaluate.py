"""Trains the model in pipeline.c, then evaluates it with two more planted problems."""

import ctypes
import sys
import time

BATCHES = 30


def load_captions() -> list[str]:
    """PROBLEM: the GPU has nothing to do while Python prepares the next batch."""
    words: list[str] = []
    deadline = time.perf_counter() + 0.006
    while time.perf_counter() < deadline:
        words = [word.lower() for word in ("A", "Cat", "On", "A", "Mat") * 20]
    return words


def evaluate(pipeline: ctypes.CDLL) -> float:
    score = 0.0
    for _ in range(BATCHES):
        load_captions()
        pipeline.classify()
        score += pipeline.fetch_score()  # PROBLEM: waits for each batch
    return score / BATCHES


def main() -> None:
    pipeline = ctypes.CDLL(sys.argv[1])
    pipeline.fetch_score.restype = ctypes.c_float
    pipeline.train()
    evaluate(pipeline)
    print(f"evaluated {BATCHES} batches")


if __name__ == "__main__":
    main()
