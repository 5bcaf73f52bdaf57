"""Damages the interpreter's own state in the way that the argument names, and crashes."""

import ctypes
import sys

api = ctypes.pythonapi
api.PyThreadState_Get.restype = api.PyInterpreterState_Get.restype = ctypes.c_void_p
strlen = ctypes.PyDLL(None).strlen
WORD = ctypes.sizeof(ctypes.c_void_p)


def store(address, value):
    ctypes.c_size_t.from_address(address).value = value


def crash(damage):
    thread = api.PyThreadState_Get()  # starts with `prev` and `next`
    if damage == "circular":
        store(thread + WORD, thread)
    elif damage == "dangling":
        store(thread + WORD, 0x10)
    elif damage == "foreign":
        store(thread + WORD, id(sys.modules))
    strlen(None)  # at: crash


crash(sys.argv[1])
