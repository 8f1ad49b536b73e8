"""Launches from 1,000 stacks of 30 Python and at least 64 native frames, in a shuffled order.

Usage: deep.py LIBRARY LAUNCHES
"""

import ctypes
import random
import sys
import time

library = ctypes.CDLL(sys.argv[1])
library.start()

LEVEL = """def level{0}(path):
    if path >> {1} & 1:
        return {2}(path)
    return {2}(path)
"""
names = {"level29": library.launch}
for depth in range(29):
    exec(LEVEL.format(depth, depth % 10, f"level{depth + 1}"), names)

for count in 5000, int(sys.argv[2]):
    for path in random.Random(1).choices(range(1000), k=count):
        names["level0"](path)
    library.print_time()
    time.sleep(0.05)
