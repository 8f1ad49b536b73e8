"""Loops of 30 steps, whose bodies go back to earlier lines or skip some. The argument names one."""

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


def advance():
    launch()
    launch()


def every_nth():
    for step in steps:
        advance()
        if step % 10 == 0:
            synchronize()


def layers():
    for step in steps:
        for _ in range(10):
            advance()
        if step > 0:
            synchronize()


globals()[sys.argv[1]]()
synchronize()
