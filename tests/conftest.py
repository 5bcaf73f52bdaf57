import os
import signal

import pytest

import cores


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keeps the tests away from the user's cache and debuginfod servers."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["DEBUGINFOD_URLS"] = ""


@pytest.fixture(scope="session", autouse=True)
def default_signals():
    """A background job ignores these, and so would every program that the tests start."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


@pytest.fixture(scope="session")
def ledger_core(tmp_path_factory):
    """A core of the sample program, which lies beside it as `ledger`. Not to be changed."""
    folder = tmp_path_factory.mktemp("ledger")
    return cores.crash(folder, cores.build(folder / "ledger", "ledger.c"))
