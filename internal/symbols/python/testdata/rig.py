"""Drives rig.c. Arguments: its library, the scene, and how many stacks to take."""

# ruff: noqa: S102

import ctypes
import sys

rig = ctypes.CDLL(sys.argv[1])
counters = {name: ctypes.c_long.in_dll(rig, name) for name in ["records", "nanoseconds", "taken", "with_frames"]}
scene, wanted = sys.argv[2], int(sys.argv[3])


def repeat(innermost):
    """1,000 stacks of 30 frames, made of 100 functions: three choices of ten."""
    scope = {"rig": rig}
    for i in range(100):
        body = innermost if i == 99 else "path[depth](path, depth + 1)"
        exec(compile(f"def f{i}(path, depth):\n    return {body}", f"/site-packages/model/layer{i}.py", "exec"), scope)
    functions = [scope[f"f{i}"] for i in range(100)]

    def path(number):
        digits = [number // 100, number // 10 % 10, number % 10]
        return [functions[30 * (i // 9) + 3 * digits[i // 9] + i % 3] for i in range(27)] + functions[99:]

    paths = [path(number) for number in range(1000)]
    warm_up = 50 * len(paths)
    for i in range(warm_up + wanted):
        if i == warm_up:
            for counter in counters.values():
                counter.value = 0
        chosen = paths[i * 7 % 1000]
        chosen[0](chosen, 1)


def churn():
    """Makes and frees frames in as many ways as it can, under a fast timer."""

    class Node:
        def __init__(self, depth):
            self.child = Node(depth - 1) if depth else None

        def __add__(self, other):
            return other

        def __del__(self):
            pass

    def count(limit):
        yield from range(limit)

    async def answer(depth):
        return await answer(depth - 1) if depth else 0

    def descend(depth):
        return descend(depth - 1) if depth else 1 // depth

    code = compile("(lambda: 0)()", "<made>", "exec")
    rig.start_ticking()
    while counters["taken"].value < wanted:
        for i in range(50):
            sum(map(Node(2).__add__, count(3))) + (Node(1) + 1)
            exec(code.replace(co_filename=f"<made {i}>"), {})
            try:
                answer(3).send(None)
            except StopIteration:
                pass
        try:
            descend(300)
        except ZeroDivisionError:
            pass


rig.prepare()
if scene == "churn":
    churn()
else:
    repeat({"launch": "rig.take(0)", "sample": "rig.take(1)", "block": "rig.block()"}[scene])
for name, counter in counters.items():
    print(f"{name}={counter.value}")
