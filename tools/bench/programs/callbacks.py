"""callbacks.py THREADS: each thread waits under calls that alternate between Python and C."""

import ctypes
import functools
import sys
import threading


def nest(levels: int, arrived: threading.Semaphore) -> int:
    if levels == 0:
        arrived.release()
        threading.Event().wait()
    return functools.reduce(lambda _, below: nest(below, arrived), [0, levels - 1])


def main() -> None:
    arrived = threading.Semaphore(0)
    threading.stack_size(256 << 10)
    for index in range(int(sys.argv[1])):
        threading.Thread(target=nest, args=(3 + index % 4, arrived), daemon=True).start()
        arrived.acquire()
    ctypes.memset(0, 0, 1)


main()
