"""Loops of 30 steps, whose bodies go back to earlier lines. The argument names one."""

import sys

from gpu import launch, synchronize


class Array:
    def __add__(self, other):
        launch()
        return self

    def __enter__(self):
        self + self

    def __exit__(self, *failure):
        self + self

    def __bool__(self):
        synchronize()
        return bool(next(steps, 0))


x, steps = Array(), iter(range(1, 31))


# fmt: off
def stencil():
    for _ in steps:
        x + x
        x + (x +
             (x + x) + (x + x) +
             (x + x))
        x + x
        synchronize()


def one_expression():
    for _ in steps:
        (x + x +
         (x + x) +
         (x + x))
# fmt: on


def with_block():
    for _ in steps:
        with x:
            x + x


def condition():
    while x:
        x + x


globals()[sys.argv[1]]()
synchronize()
