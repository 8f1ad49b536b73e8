"""Launches a kernel from a Python function, whose name the profile must show."""

import ctypes
import platform
import sys


def launch_from_python() -> None:
    ctypes.CDLL(sys.argv[1]).start()


if __name__ == "__main__":
    print("python=" + platform.python_implementation() + " " + platform.python_version())
    print("executable=" + sys.executable)
    sys.stdout.flush()
    launch_from_python()
