"""Launches from 1,000 stacks of 30 Python and at least 64 native frames, in a shuffled order.

Usage: deep.py LIBRARY LAUNCHES
"""

import ctypes
import random
import sys
import time

library = ctypes.CDLL(sys.argv[1])
library.start()


def descend(path, depth):
    if depth == 1:
        library.launch(path)
    elif path >> depth % 10 & 1:
        descend(path, depth - 1)
    else:
        descend(path, depth=depth - 1)


for count in 5000, int(sys.argv[2]):
    for path in random.Random(1).choices(range(1000), k=count):
        descend(path, 29)
    library.print_time()
    time.sleep(0.05)
