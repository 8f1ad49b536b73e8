"""A stand-in for a framework such as PyTorch, on nothing but CUDA's driver.

Its kernels compute nothing and only take time, on a real GPU or on gpublame's simulated one.
"""

import ctypes
import sys

PTX = """.version 6.0
.target sm_50
.address_size 64
.visible .entry NAME(.param .u64 duration) {
  .reg .u64 %deadline, %now;
  .reg .pred %early;
  ld.param.u64 %deadline, [duration];
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %deadline, %now;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %deadline;
  @%early bra again;
  ret;
}
"""


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")


try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError:
    sys.exit("There is no NVIDIA driver. To use a simulated GPU, run this under 'gpublame demo'.")
context = ctypes.c_void_p()
check(cuda.cuInit(0))
check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
check(cuda.cuCtxSetCurrent(context))


class Kernel:
    def __init__(self, name: str, ms: float) -> None:
        module, self.function = ctypes.c_void_p(), ctypes.c_void_p()
        check(cuda.cuModuleLoadData(ctypes.byref(module), PTX.replace("NAME", name).encode()))
        check(cuda.cuModuleGetFunction(ctypes.byref(self.function), module, name.encode()))
        self.duration = ctypes.c_uint64(int(ms * 1e6))

    def launch(self) -> None:
        """Returns at once. The GPU runs kernels later, in order."""
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(self.duration))
        check(cuda.cuLaunchKernel(self.function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None))


class Scalar:
    """A float in the GPU's memory."""

    def __init__(self) -> None:
        self.address = ctypes.c_uint64()
        check(cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(4)))
        check(cuda.cuMemsetD8_v2(self.address, 0, ctypes.c_size_t(4)))

    def item(self) -> float:
        """Returns once all kernels that were launched have run."""
        value = ctypes.c_float()
        check(cuda.cuMemcpyDtoH_v2(ctypes.byref(value), self.address, ctypes.c_size_t(4)))
        return value.value
