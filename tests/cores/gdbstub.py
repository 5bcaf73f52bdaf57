"""qemu-riscv64 writes no core, so this writes one like its others, through its debugger port."""

import re
import socket
import struct
import subprocess
import time
from pathlib import Path

EM_RISCV, ET_CORE, PT_LOAD, PT_NOTE, NT_PRSTATUS, NT_PRPSINFO, NT_AUXV = 243, 4, 1, 4, 1, 3, 6
PF_X, PF_W, PF_R = 1, 2, 4
LINUX_SIGNALS = {10: 7, 12: 31}  # where the protocol's numbers differ


class Stub:
    def __init__(self, connection):
        self.connection = connection

    def ask(self, request):
        """The answer, or nothing once the program has ended."""
        self.connection.sendall(b"+$%s#%02x" % (request.encode(), sum(request.encode()) % 256))
        received = b""
        while not (packet := re.search(rb"\$(.*)#..", received, re.DOTALL)):
            if not (more := self.connection.recv(1 << 16)):
                return b""
            received += more
        return re.sub(rb"(?s)\}(.)", lambda escaped: bytes([escaped[1][0] ^ 0x20]), packet[1])

    def threads(self):
        answer = self.ask("qfThreadInfo")
        while answer.startswith(b"m"):
            yield int(answer[1:], 16)
            answer = self.ask("qsThreadInfo")


def note(kind, body):
    return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body


def prstatus(stub, tid, signal):
    stub.ask(f"Hg{tid:x}")
    registers = bytes.fromhex(stub.ask("g").decode())  # x0 to x31, then the pc
    head = struct.pack("<12xH18xI76x", signal, tid)
    return note(NT_PRSTATUS, head + registers[256:264] + registers[8:256] + bytes(8))


def segments(stub, pid):
    """The guest lies at its own addresses in qemu's memory, but is never executable there."""
    files = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, _, _, inode = line.split()[:5]
            start, end = (int(address, 16) for address in span.split("-"))
            if access[0] != "r" or stub.ask(f"m{start:x},1").startswith(b"E"):
                continue
            is_code = access[1] != "w" and inode not in files - {"0"}  # a file's code comes first
            files.add(inode)
            flags = PF_R | (PF_W if access[1] == "w" else 0) | (PF_X if is_code else 0)
            memory.seek(start)
            yield start, end, flags, b"" if is_code and int(inode) else memory.read(end - start)


def write_core(stub, pid, program, stop, core):
    signal, crashed = int(stop[1:3], 16), int(re.search(rb"thread:(\w+)", stop)[1], 16)
    others = [tid for tid in stub.threads() if tid != crashed]
    notes = b"".join(prstatus(stub, tid, 0) for tid in others)
    notes = prstatus(stub, crashed, LINUX_SIGNALS.get(signal, signal)) + notes
    notes += note(NT_PRPSINFO, struct.pack("<24xI12x16s80s", pid, b"", bytes(program)))
    notes += note(NT_AUXV, stub.ask("qXfer:auxv:read::0,7f0")[1:])
    parts = [(PT_NOTE, 0, 0, 0, notes), *((PT_LOAD, *part) for part in segments(stub, pid))]
    fields = (ET_CORE, EM_RISCV, 1, 0, 64, 0, 0, 64, 56, len(parts), 0, 0, 0)
    head = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", *fields)
    offset = 64 + 56 * len(parts)
    for kind, start, end, flags, content in parts:
        head += struct.pack("<II6Q", kind, flags, offset, start, 0, len(content), end - start, 4)
        offset += len(content)
    core.write_bytes(head + b"".join(part[-1] for part in parts))


def serve_signals(qemu, program, core):
    """Writes the core at each signal, so that the fatal one's remains."""
    with socket.socket(socket.AF_UNIX) as connection:
        # The folder's own path may be too long for a socket.
        while connection.connect_ex(f"/proc/{qemu.pid}/cwd/port"):
            assert qemu.poll() is None, "qemu did not start"
            time.sleep(0.005)
        connection.settimeout(300)
        stub = Stub(connection)
        stop = stub.ask("c")
        while stop.startswith(b"T"):
            write_core(stub, qemu.pid, program, stop, core)
            thread = re.search(rb"thread:(\w+)", stop)[1].decode()
            stop = stub.ask(f"vCont;C{stop[1:3].decode()}:{thread};c")


def run_to_core(emulator, command, core, **options):
    """Returns the program's output."""
    with subprocess.Popen([*emulator, "-g", "port", *command], **options) as qemu:
        try:
            serve_signals(qemu, Path(command[0]), core)
            return qemu.communicate(timeout=300)[0]
        finally:
            qemu.kill()
