"""Small real workloads for the hardware tests. Each prints a result that must not change.

Usage: frameworks.py NAME [PEER]
With PEER, the workload runs under that in-process profiler, and a second line gives
what the profiler saw, as JSON: kernel name -> [launches, microseconds].
"""

import collections
import contextlib
import json
import os
import sys
import tempfile


def gpt2():
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config()).cuda().half().eval()
    prompt = torch.randint(0, 50000, (1, 16), device="cuda")
    mask = torch.ones_like(prompt)
    return lambda: model.generate(prompt, attention_mask=mask, max_new_tokens=32, do_sample=False, pad_token_id=0).tolist()


class Images:
    def __len__(self):
        return 512

    def __getitem__(self, index):
        import torch

        return decode_image(torch, index), index % 1000


def decode_image(torch, index):
    image = torch.randn(3, 224, 224, generator=torch.Generator().manual_seed(index))
    for _ in range(6):
        image = image.sort(dim=2).values.transpose(1, 2).contiguous()
    return image


def resnet_step():
    import torch
    from torchvision.models import resnet50

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model = resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def train_step(images, labels):
        loss = torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return train_step


def resnet():
    import torch

    step = resnet_step()
    loader = torch.utils.data.DataLoader(Images(), batch_size=32, num_workers=2, pin_memory=True)
    return lambda: [step(images, labels) for images, labels in loader]


def steady():
    """ResNet-50 with no loader, warmed up: what two profilers should agree on."""
    import torch

    step = resnet_step()
    images, labels = torch.randn(64, 3, 224, 224, device="cuda"), torch.arange(64, device="cuda")
    for _ in range(3):
        step(images, labels)

    def measured():
        with torch.cuda.nvtx.range("measured"):
            return [step(images, labels) for _ in range(10)]

    return measured


def compiled():
    import torch

    torch.manual_seed(0)
    layers = [torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 8), torch.nn.Tanh()]
    model = torch.compile(torch.nn.Sequential(*layers).cuda(), mode="reduce-overhead")
    x = torch.randn(64, 256, device="cuda")

    @torch.no_grad()
    def infer():
        return [model(x + i).sum().item() for i in range(20)]

    return infer


def triton_kernel():
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def scale_kernel(x, out):
        at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(out + at, tl.load(x + at) * 3)

    x = torch.arange(1 << 20, device="cuda", dtype=torch.float32)

    def scale():
        for _ in range(5):
            scale_kernel[(1024,)](x, x)
        return x[12345].item()

    return scale


def jax_training():
    import jax
    import jax.numpy as jnp

    def loss(weights, x):
        return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - 1) ** 2)

    @jax.jit
    def update(weights, x):
        value, gradients = jax.value_and_grad(loss)(weights, x)
        return [w - 0.001 * g for w, g in zip(weights, gradients)], value

    def fit():
        weights = [jax.random.normal(jax.random.key(i), (256, 256)) / 16 for i in range(2)]
        x = jax.random.normal(jax.random.key(2), (128, 256))
        losses = []
        for _ in range(20):
            weights, value = update(weights, x)
            losses.append(float(value))
        return losses

    return fit


def cupy_fft():
    import cupy

    x = cupy.sin(cupy.arange(1 << 18, dtype=cupy.float32))

    def spectrum():
        return [int(cupy.abs(cupy.fft.rfft(x * i)).argmax()) for i in range(1, 10)]

    return spectrum


@contextlib.contextmanager
def torch_profiler(seen, folder):
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
        yield
    trace.export_chrome_trace(f"{folder}/trace.json")
    with open(f"{folder}/trace.json") as file:
        for event in json.load(file)["traceEvents"]:
            if event.get("cat") == "kernel":
                seen(event["name"], 1, event["dur"])


@contextlib.contextmanager
def proton(seen, folder):
    from triton import profiler

    handle = profiler.start(f"{folder}/proton")
    yield
    profiler.finalize(handle)
    with open(f"{folder}/proton.hatchet") as file:
        for node in json.load(file)[0]["children"]:
            seen(node["frame"]["name"], node["metrics"].get("count", 0), node["metrics"].get("time (ns)", 0) / 1e3)


@contextlib.contextmanager
def jax_profiler(seen, folder):
    import glob

    import jax

    with jax.profiler.trace(folder):
        yield
    (path,) = glob.glob(f"{folder}/**/*.xplane.pb", recursive=True)
    for plane in jax.profiler.ProfileData.from_file(path).planes:
        for line in plane.lines if "GPU" in plane.name else []:
            for event in line.events if "Stream" in line.name else []:
                seen(event.name, 1, event.duration_ns / 1e3)


def main():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    work = globals()[sys.argv[1]]()
    if len(sys.argv) == 2:
        print(work())
        return
    kernels = collections.defaultdict(lambda: [0, 0.0])

    def seen(name, launches, microseconds):
        kernels[name][0] += launches
        kernels[name][1] += microseconds

    with tempfile.TemporaryDirectory() as folder, globals()[sys.argv[2]](seen, folder):
        print(work())
    print(json.dumps(kernels))


if __name__ == "__main__":
    main()
