"""Python's own view of the stacks that launch, printed at exit for the test to compare."""

import atexit
import collections
import json
import os
import sys

seen = collections.defaultdict(list)


def here(times=1):
    """Notes the caller's stack. Use it as launch(*here()), on one line."""
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        file = os.path.abspath(code.co_filename) if os.path.isfile(code.co_filename) else code.co_filename
        frames.append(f"{getattr(code, 'co_qualname', code.co_name)} {file}:{frame.f_lineno}")
        frame = frame.f_back
    seen[tuple(frames)].append(times)
    return ()


@atexit.register
def report():
    stacks = [{"frames": frames, "launches": sum(times)} for frames, times in seen.items()]
    print(json.dumps(stacks), flush=True)
