"""The driver, through ctypes, which lets go of the GIL for each call."""

import ctypes
import functools

PTX = b""".version 6.0
.target sm_50
.address_size 64
.visible .entry work(.param .u64 duration) { ret; }
"""

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
attach = functools.partial(driver.cuCtxSetCurrent, context)
assert attach() == 0
assert driver.cuModuleLoadData(ctypes.byref(module), PTX) == 0
assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work") == 0

# These add no Python frame, so the line that calls them is the innermost.
duration = ctypes.c_uint64(1000)
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(duration))
launch = functools.partial(driver.cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
synchronize = driver.cuCtxSynchronize
