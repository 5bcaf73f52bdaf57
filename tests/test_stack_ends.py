"""A stack is called complete only where it is."""

import pytest

from cores import build, crash, run
from product import frame_of, functions, report


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("ends") / "ends", "stack_ends.c")


@pytest.mark.parametrize("stack", ["main", "thread"])
@pytest.mark.parametrize("zeros", ["1", "8"])
def test_a_return_address_that_zeros_overwrote_is_a_gap(tmp_path, program, zeros, stack):
    thread = report(crash(tmp_path, program, zeros, stack))["threads"][0]
    assert functions(thread)[:3] == ["fault", "overflowing", "resumed"]
    assert frame_of(thread, "resumed")["follows_gap"]
    assert thread["stop_reason"] == "outermost"


def test_a_stack_that_is_zeroed_to_its_top_is_not_complete(tmp_path, program):
    thread = report(crash(tmp_path, program, "99999999", "main"))["threads"][0]
    assert (functions(thread)[-1], thread["stop_reason"]) == ("overflowing", "bad-return")


def test_a_fiber_ends_with_a_return_address_of_zero(tmp_path, program):
    thread = report(crash(tmp_path, program, "8", "fiber"))["threads"][0]
    assert (functions(thread), thread["stop_reason"]) == (["fault", "overflowing"], "outermost")


@pytest.mark.parametrize("machine", ["-m64", "-m32"])
def test_a_constructor_is_called_from_the_start_of_the_loader(tmp_path, machine):
    flags = ("-O2", machine)
    library = build(
        tmp_path / "early.so", "stack_ends.c", flags=(*flags, "-DLIBRARY", "-shared", "-fPIC")
    )
    program = build(
        tmp_path / "ends", "stack_ends.c", flags=flags, link=("-Wl,--no-as-needed", library)
    )
    thread = report(crash(tmp_path, program))["threads"][0]
    assert (functions(thread)[0], thread["stop_reason"]) == ("fault", "outermost")
    assert {frame["trust"] for frame in thread["frames"][1:]} == {"cfi"}


@pytest.mark.parametrize("machine", ["-m64", "-m32"])
def test_a_thread_that_has_not_run_has_one_frame(tmp_path, machine):
    program = build(tmp_path / "births", "births.c", flags=("-O2", machine))
    # The first birth shows where the second will start.
    steps = ["catch syscall clone", "run", "set $born = $pc", "delete", "break between", "continue"]
    steps += ["break *$born if $eax == 0", "continue", "gcore made"]
    script = [word for step in steps for word in ("-ex", step)]
    run("gdb", "-nx", "-batch", *script, program, cwd=tmp_path)
    threads = report(tmp_path / "made")["threads"]
    made = threads[0]
    assert (functions(made), made["stop_reason"]) == (["clone"], "outermost")
    assert {thread["stop_reason"] for thread in threads} == {"outermost"}


def test_a_fiber_that_returns_into_makecontext(tmp_path):
    program = build(tmp_path / "ends", "stack_ends.c", flags=("-O2", "-m32"))
    thread = report(crash(tmp_path, program, "0", "fiber"))["threads"][0]
    assert functions(thread) == ["fault", "overflowing", "makecontext"]
    assert thread["stop_reason"] == "outermost"
