"""Launches from every kind of frame. The argument names the scene."""

# ruff: noqa: S102

import asyncio
import contextlib
import functools
import os
import runpy
import sys
import threading

from gpu import attach, launch
from oracle import here


def leaf():
    launch(*here())


def calls():
    class Model:
        def __init__(self):
            launch(*here())

        def __call__(self, *arguments):
            return leaf()

        @property
        def weight(self):
            return launch(*here())

        def __del__(self):
            leaf()

    def closure():
        return model.weight

    # Often enough for the interpreter to specialise each call.
    for _ in range(100):
        model = Model()
        model()
        closure()
        [leaf() for _ in range(2)]
        functools.reduce(lambda a, b: leaf(), range(3))
        try:
            raise ValueError
        except ValueError:
            launch(*here())


def generators():
    def inner():
        try:
            yield launch(*here())
            yield leaf()
        finally:
            launch(*here())

    def outer():
        yield from inner()

    @contextlib.contextmanager
    def scope():
        leaf()
        yield
        leaf()

    for _ in range(50):
        list(outer())
        for _ in outer():
            with scope():
                sum(launch(*here()) for _ in range(2))
        thrown = outer()
        next(thrown)
        with contextlib.suppress(KeyError):
            thrown.throw(KeyError())


def coroutines():
    async def step():
        launch(*here())
        await asyncio.sleep(0)
        leaf()

    async def stream():
        yield await step()

    async def request():
        async for _ in stream():
            await step()

    async def serve():
        await asyncio.gather(*(request() for _ in range(20)))

    asyncio.run(serve())


def threads():
    def work(depth):
        attach()
        if depth:
            return work(depth - 1)
        for _ in range(200):
            leaf()

    # Later threads take over the memory of earlier ones.
    for _ in range(3):
        pool = [threading.Thread(target=work, args=(depth,)) for depth in range(8)]
        for thread in pool:
            thread.start()
        for thread in pool:
            thread.join()


def run_once(source, file):
    scope = dict(globals())
    exec(compile(source, file, "exec"), scope)
    scope.clear()


def freed():
    for i in range(300):
        run_once("launch(*here())", f"<made {i:03}>")
        run_once(f"def f{i:03}(): launch(*here())\nf{i:03}()", "<made>")
        run_once("def f():\n" + "\n" * (i % 5) + " launch(*here())\nf()", "<made>")
    for i in range(10):
        run_once("for _ in range(500):\n" + "\n" * i + " launch(*here())", "<made>")


def many():
    """More code objects and stacks than a thread remembers, twice over."""
    scope = dict(globals())
    for i in range(6000):
        exec(f"def f{i}():\n launch(*here())\n launch(*here())\n launch(*here())", scope)
    for _ in range(2):
        for i in range(6000):
            scope[f"f{i}"]()


def long():
    body = "x = len('a') + len('b')\n" * 20000
    run_once("launch(*here())\n" + body + "launch(*here())\n" + "\n" * 5000 + "for _ in (\n1,\n2): launch(*here())", "<long>")


def names():
    class Name(str):
        pass

    for name in ["caf\u00e9", "\u8a13\u7df4", "\U00020000"]:
        os.mkdir(f"{name} dir")
        path = os.path.abspath(f"{name} dir/{name}.py")
        with open(path, "w", encoding="utf-8") as file:
            file.write(f"def {name}():\n    launch(*here())\n{name}()\n")
        runpy.run_path(path, globals())
    run_once("launch(*here())", Name("<subclass>"))
    run_once("launch(*here())", "no such file.py")


def relative():
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    with open("near.py", "w") as file:
        file.write("def nearby():\n    launch(*here())  # the source is shown\nnearby()\n")
    runpy.run_path("near.py", globals())


def deep():
    def descend(depth):
        return descend(depth - 1) if depth else launch(*here())

    # With the module and this function, 511 to 513 frames, and many more.
    for depth in [508, 509, 510, 900]:
        descend(depth)


def through_c():
    def descend(depth):
        return list(map(descend, [depth - 1])) if depth else launch(*here())

    # Deep enough for the native stack to be truncated.
    descend(200)


def traced():
    def trace(frame, event, argument):
        return trace

    sys.settrace(trace)
    for _ in range(20):
        leaf()
    sys.settrace(None)


globals()[sys.argv[1]]()
