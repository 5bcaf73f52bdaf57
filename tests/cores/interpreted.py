"""Threads wait in many kinds of Python frame, then the main thread crashes in C.

Just before, it writes every thread's stack to truth.json, as the interpreter itself sees it.
"""

import asyncio
import ctypes
import json
import queue
import sys
import threading

libc = ctypes.CDLL(None)
# The first use of a function runs Python code, which must not show in a stack.
pause, strlen = libc.pause, libc.strlen
waiting = queue.SimpleQueue()
stacks = {}


def record(line_after):
    """Notes the caller's stack as it will be one line further on."""
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        stack.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    stack[0][2] += line_after
    stacks[threading.get_native_id()] = stack


def park():
    record(line_after=1)
    waiting.put(None) or pause()


def through_c(depth):
    if depth == 0:
        park()
    sorted([depth - 1], key=through_c)


def numbers():
    yield 1
    yield park()


def delegate():
    yield from numbers()


def in_generator():
    return sum(number for number in delegate())


async def inner_task():
    await asyncio.sleep(0)
    park()


async def outer_task():
    await inner_task()


class Warm:
    def __init__(self, is_last):
        if is_last:
            park()


def specialised():
    for turn in range(200):
        Warm(turn == 199)


def größe():
    计算()


def 计算():
    far = "def far():\n" + "\n" * 700 + "  park(\n  )\n" + "\n" * 300 + "far()"
    exec(compile(far, "/nowhere/\N{SNAKE} módulo.py", "exec"), globals())


def recurse(depth):
    return recurse(depth - 1) if depth else park()


def crash(_):
    record(line_after=1)
    save() or strlen(None)


def save():
    with open("truth.json", "w") as truth:
        json.dump(stacks, truth)


def main():
    for target, *arguments in [
        (through_c, 3),
        (in_generator,),
        (asyncio.run, outer_task()),
        (specialised,),
        (größe,),
        (recurse, 300),
    ]:
        threading.Thread(target=target, args=arguments, daemon=True).start()
        waiting.get()
    sorted([0], key=crash)


main()
