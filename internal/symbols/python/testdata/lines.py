"""Prints the line tables of some large modules, with the lines that Python reads from them."""

import argparse
import asyncio.base_events
import base64
import ctypes
import json
import sys
import types

line_at = ctypes.pythonapi.PyCode_Addr2Line
line_at.argtypes = [ctypes.py_object, ctypes.c_int]


def tables(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    lines = [line_at(code, offset) for offset in range(0, len(code.co_code), 2)]
    yield {"minor": sys.version_info[1], "first": code.co_firstlineno, "table": base64.b64encode(table).decode(), "lines": lines}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from tables(constant)


sources = ["while a:\n" + "\n" * 5000 + " b = [" + "c," * 500 + "]\n"]
for module in [argparse, asyncio.base_events]:
    with open(module.__file__, encoding="utf-8") as file:
        sources.append(file.read())
print(json.dumps([table for source in sources for table in tables(compile(source, "", "exec"))]))
