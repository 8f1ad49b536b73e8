"""A training loop for the simulated driver, with varied host work and workers that come and go.

Usage: training.py SECONDS
"""

import ctypes
import decimal
import difflib
import json
import os
import random
import sys
import time

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoadData(ctypes.byref(module), b".version 6.0\n.visible .entry work(.param .u64 duration) { ret; }\n")
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
duration = ctypes.c_uint64(5000)
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(duration))


def prepare():
    batch = [{"id": str(decimal.Decimal(random.random()).sqrt())} for _ in range(20)]
    return difflib.SequenceMatcher(None, json.dumps(batch[:2], indent=1), repr(batch[2:4])).ratio()


def layer(depth):
    assert driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None) == 0
    return sum(map(layer, [depth - 1] * 2)) if depth else 0


def train_step():
    prepare()
    layer(7)
    assert driver.cuCtxSynchronize() == 0


print(f"training pid={os.getpid()}", flush=True)
steps, end = 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    train_step()
    steps += 1
    if steps % 500 == 0:
        if os.fork() == 0:
            for _ in range(100):
                prepare()
            os._exit(0)
        os.wait()
print(f"steps={steps}")
