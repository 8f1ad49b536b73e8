"""A training loop with three waits and a slow loader, and a few other ways to use the GPU.

Usage: train.py [trace]    With "trace", writes torch.profiler's traces of it into the current folder.
"""
import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

STEPS = 10


def load_batch() -> None:
    end = time.perf_counter() + 0.002
    while time.perf_counter() < end:
        sum(range(20000))
    time.sleep(0.001)


def keep_positive(y: torch.Tensor) -> torch.Tensor:
    return y[y > 0]


def log_loss(loss: torch.Tensor) -> float:
    return loss.item()


def step(skip: str = "") -> None:
    if skip != "load_batch":
        load_batch()
    with record_function("forward"):
        y = model(x)
    if skip != "keep_positive":
        keep_positive(y[0].detach())
    loss = y.square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if skip != "log_loss":
        log_loss(loss)


def train(skip: str = "", after_step=lambda: None) -> None:
    start = time.perf_counter()
    for _ in range(STEPS):
        step(skip)
        after_step()
    torch.cuda.synchronize()
    print(f"without={skip} total={(time.perf_counter() - start) * 1e3:.1f}", flush=True)


def replay(graph: torch.cuda.CUDAGraph) -> None:
    for _ in range(4):
        graph.replay()
        torch.cuda.synchronize()
        time.sleep(0.001)


def use_streams(side: torch.cuda.Stream, pinned: torch.Tensor) -> None:
    for _ in range(4):
        with torch.cuda.stream(side):
            y = x @ x
        done = side.record_event()
        torch.cuda.current_stream().wait_event(done)
        pinned.copy_(y[0].relu(), non_blocking=True)
        torch.cuda.current_stream().record_event().synchronize()
        x @ x
        x[0].cpu()
        torch.ones(1 << 20).cuda()
        side.synchronize()


def trace(name: str, run, **options) -> None:
    print(name, flush=True)
    with profile(**options) as profiler:
        run(profiler)
    profiler.export_chrome_trace(f"{name}.json")


def trace_all() -> None:
    for skip in ["", "load_batch", "keep_positive", "log_loss"] * 2:
        train(skip)
    trace("first", lambda _: train())
    trace("stacks", lambda _: train(), with_stack=True)
    trace("operators", lambda _: train())
    trace("cuda-only", lambda _: train(), activities=[ProfilerActivity.CUDA])
    trace("cpu-only", lambda _: step(), activities=[ProfilerActivity.CPU])
    trace("schedule", lambda p: train(after_step=p.step), schedule=schedule(wait=1, warmup=1, active=6, repeat=1),
          record_shapes=True, profile_memory=True)
    side, pinned = torch.cuda.Stream(), torch.empty(4096).pin_memory()
    use_streams(side, pinned)
    trace("streams", lambda _: use_streams(side, pinned), with_stack=True)
    trace("streams-synced", lambda _: use_streams(side, pinned), with_stack=True,
          experimental_config=torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True))
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        model(x)
    trace("graph", lambda _: replay(graph), with_stack=True)
    with profile(schedule=schedule(wait=1, warmup=1, active=3, repeat=2), with_stack=True,
                 on_trace_ready=torch.profiler.tensorboard_trace_handler("cycles", "worker", use_gzip=True)) as p:
        train(after_step=p.step)
    net = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(256, 4, batch_first=True), 6).cuda()
    adam = torch.optim.AdamW(net.parameters())
    data = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.randn(192, 64, 256)), 16)

    def transformer(_: object) -> None:
        start = time.perf_counter()
        for (batch,) in data:
            loss = net(batch.cuda()).square().mean()
            loss.backward()
            adam.step()
            adam.zero_grad()
            log_loss(loss)
        print(f"transformer total={(time.perf_counter() - start) * 1e3:.1f}", flush=True)

    transformer(None)
    transformer(None)
    trace("transformer-stacks", transformer, with_stack=True, record_shapes=True)
    trace("transformer", transformer)
    transformer(None)



model = torch.nn.Sequential(torch.nn.Linear(4096, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
x = torch.randn(4096, 4096, device="cuda")
for _ in range(3):
    step()
if "trace" in sys.argv:
    trace_all()
else:
    with torch.cuda.nvtx.range("train"):
        train()
