"""What depends on the host's own architecture."""

import platform

import pytest

import cores
from product import ROOT

COMPILERS = {
    "i386": ["gcc", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"],
    "aarch64": ["aarch64-linux-gnu-gcc"],
    "arm": ["arm-linux-gnueabihf-gcc"],
    "ppc64le": ["powerpc64le-linux-gnu-gcc"],
    "riscv64": ["riscv64-linux-gnu-gcc"],
    "s390x": ["s390x-linux-gnu-gcc"],
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="expects x86-64's cross compilers")
@pytest.mark.parametrize("host", COMPILERS)
def test_the_filter_of_system_calls_builds(host):
    flags = ["-fsyntax-only", "-Wall", "-Wconversion", "-Werror", "-D_GNU_SOURCE", "-Isrc"]
    flags += ["-idirafter", "/usr/include"]  # for libseccomp's header
    cores.run(*COMPILERS[host], *flags, "src/cli/workers/syscall_filter.c", cwd=ROOT)
