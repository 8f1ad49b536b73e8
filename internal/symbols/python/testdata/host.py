"""Host work between two launches. The argument names the scene."""

# ruff: noqa: S102

import ctypes
import gc
import multiprocessing
import os
import sys
import threading
import time


def spin(seconds):
    deadline = time.thread_time() + seconds
    while time.thread_time() < deadline:
        sum(range(1000))  # spinning


def running():
    spin(0.2)


def sleeping():
    def naps():
        yield time.sleep(0.2)  # asleep

    list(naps())


def sleeping_in_freed_code():
    for i in range(4):
        scope = {"time": time}
        exec(compile("time.sleep(0.1)", f"<made {i}>", "exec"), scope)


def sleeping_in_thread():
    def nap():
        gpu.attach()
        time.sleep(0.2)  # asleep in a thread

    thread = threading.Thread(target=nap)
    thread.start()
    thread.join()


def waiting():
    gpu.duration.value = 50_000_000
    gpu.launch()
    gpu.duration.value = 0
    gpu.synchronize()  # waiting


def callback():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(a, b):
        gpu.launch()
        spin(0.1)
        time.sleep(0.1)
        return 0

    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


class Cycle:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        gpu.launch()


def collecting():
    gc.disable()
    Cycle()
    gc.enable()
    kept = [[] for _ in range(1_000_000)]  # allocating
    gc.disable()
    Cycle()
    gc.collect()  # collecting
    del Cycle().cycle  # releasing
    spin(0.1)
    return kept


def beside_collection():
    """The main thread runs while another one is in a finaliser that the collector called."""
    inside, done = threading.Event(), threading.Event()

    class Slow(Cycle):
        def __del__(self):
            inside.set()
            done.wait()

    gc.disable()
    Slow()
    thread = threading.Thread(target=gc.collect)
    thread.start()
    inside.wait()
    spin(0.1)
    done.set()
    thread.join()


def gil():
    def hog():
        spin(0.3)

    def without_gil(buffer):
        clear, deadline = ctypes.CDLL(None).memset, time.thread_time() + 0.2
        while time.thread_time() < deadline:
            clear(buffer, 0, len(buffer))

    def contend():
        thread.start()
        while thread.is_alive():
            gpu.launch()

    def on_lock():
        threading.Event().wait(0.1)

    print(f"gil={int(getattr(sys, '_is_gil_enabled', lambda: True)())}")
    thread = threading.Thread(target=hog)
    contend()
    without_gil(ctypes.create_string_buffer(16 << 20))
    on_lock()


def in_forked():
    spin(0.3)


def in_spawned():
    spin(0.3)


def workers():
    for method, work in [("fork", in_forked), ("spawn", in_spawned)]:
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
        assert worker.exitcode == 0


def daemons():
    """Threads that still launch, without the GIL, while the interpreter ends."""
    helper = ctypes.CDLL(os.environ["HELPER"])

    def serve(depth):
        gpu.attach()
        return serve(depth - 1) if depth else helper.launch_for_ever(gpu.kernel, started.append(1))

    class Last:
        def __del__(self, launch=gpu.launch, sleep=time.sleep):
            launch()
            sleep(0.05)

    started = []
    sys.last = Last()
    for depth in [0, 10, 300]:
        threading.Thread(target=serve, args=(depth,), daemon=True).start()
    while len(started) < 3:
        time.sleep(0.01)
    time.sleep(0.05)


if __name__ == "__main__":
    import gpu

    gpu.launch()
    globals()[sys.argv[1]]()
    gpu.launch()
    gpu.synchronize()
