"""Uses cuBLAS, cuDNN, cuFFT and cuSOLVER through one framework, and prints results that must not change.

Usage: libraries.py torch|cupy|waiting_dot|capability
"""

import hashlib
import sys


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def torch():
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    a = torch.randn(256, 256, device="cuda")
    images = torch.randn(8, 16, 32, 32, device="cuda", requires_grad=True)
    with torch.cuda.nvtx.range("libraries"):
        convolved = torch.nn.Conv2d(16, 32, 3).cuda()(images)
        convolved.square().sum().backward()
        positive = a @ a.T + 256 * torch.eye(256, device="cuda")
        linear = torch.nn.Linear(256, 256).cuda().half()(a.half())
        results = [positive, linear, convolved, images.grad, torch.fft.rfft(a), torch.linalg.cholesky(positive), torch.linalg.svdvals(a)]
    return [digest(result.detach().cpu().numpy()) for result in results] + [a.sum().item()]


def cupy():
    import cupy

    a = cupy.random.RandomState(0).rand(256, 256, dtype=cupy.float32)
    positive = a @ a.T + 256 * cupy.eye(256, dtype=cupy.float32)
    results = [positive, cupy.fft.rfft(a), cupy.linalg.cholesky(positive), cupy.linalg.solve(positive, a), cupy.tanh(a)]
    return [digest(result.get()) for result in results]


def waiting_dot():
    import cupy
    import cupy.cublas
    import numpy

    source = 'extern "C" __global__ void spin() { for (long long end = clock64() + 200000000; clock64() < end;); }'
    spin, a = cupy.RawKernel(source, "spin"), cupy.arange(256, dtype=cupy.float32)
    product = numpy.zeros((), dtype=numpy.float32)
    # cuBLAS waits, since the result goes to host memory. The first call loads its kernels.
    cupy.cublas.dot(a, a, out=product)
    spin((1,), (1,), ())
    cupy.cublas.dot(a, a, out=product)
    return product


def capability():
    import cupy
    import torch

    return torch.cuda.get_device_capability(), cupy.cuda.Device(0).compute_capability


print(globals()[sys.argv[1]]())
