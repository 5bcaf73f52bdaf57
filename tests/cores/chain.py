"""Builds chain.c, and checks a report against the chain that the program recorded."""

from dataclasses import dataclass

from cores import build, crash

SOURCES = ("chain.c", "chain_library.c")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
HANDLED = {"handler": 1, "alternate-stack": 1}


@dataclass
class Link:
    function: str
    return_address: int


def build_chain(output, **options):
    return build(output, *SOURCES, **options)


def recorded(output):
    """The last chain that each thread printed, innermost first."""
    chains = {}
    for line in output.splitlines():
        if line.startswith("chain "):
            _, tid, *links = line.split()
            pairs = (link.split(":") for link in links)
            chains[int(tid)] = [Link(name, int(address, 16)) for name, address in pairs]
    assert chains, output
    return chains


def crash_chain(program, ending):
    """The core and the chains."""
    name = f"{program.name}-{ending}.core"
    core = crash(program.parent, program, ending, name=name, handled=HANDLED.get(ending, 0))
    return core, recorded(core.with_name(f"{name}.out").read_text(errors="replace"))


def physical(thread):
    return [frame for frame in thread["frames"] if frame["kind"] == "physical"]


def assert_exact(thread, links, named=True, mask=-1):
    """Each recorded function has one frame, followed by its return address, and there is no other.

    `mask` clears the bits of a recorded address that are no part of a pc.
    """
    frames = physical(thread)
    pcs = [int(frame["pc"], 16) for frame in frames]
    shown = [(frame["function"], frame["pc"], frame["trust"]) for frame in frames]
    assert links[0].return_address & mask in pcs[1:], shown
    at = pcs.index(links[0].return_address & mask, 1) - 1
    for link in links:
        # A trampoline lies between a handler and the function that was interrupted.
        at += bool(frames[at].get("signal_trampoline"))
        assert pcs[at + 1 : at + 2] == [link.return_address & mask], (link, shown)
        assert not frames[at + 1].get("follows_gap"), (link, shown)
        if named:
            assert frames[at]["function"].split(".")[0] == link.function, shown
        at += 1


def assert_all_exact(parsed, chains, **options):
    threads = {thread["tid"]: thread for thread in parsed["threads"]}
    assert threads.keys() == chains.keys()
    for tid, links in chains.items():
        assert_exact(threads[tid], links, **options)
        assert threads[tid]["stop_reason"] == "outermost"
