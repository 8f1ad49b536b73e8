"""Uses cuBLAS, cuDNN, cuFFT and cuSOLVER through one framework, and prints results that must not change.

Usage: libraries.py torch|cupy|capability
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


def capability():
    import cupy
    import torch

    return torch.cuda.get_device_capability(), cupy.cuda.Device(0).compute_capability


print(globals()[sys.argv[1]]())
