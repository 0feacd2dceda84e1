"""Results do not depend on threads, callers or forks, and failures surface."""

import _thread
import gc
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import covaria as cv
from covaria.executors import progress
from covaria.executors.threads import parallel_map, running

rng = np.random.default_rng(0)
TABLE, LONG = rng.normal(size=(3000, 300)), rng.normal(size=(2, 300_000))
TABLE[::11, ::9] = np.nan


def answers(n_jobs=None):
    screened = cv.screen(TABLE, 1, n_jobs=n_jobs)
    return cv.dcor(*LONG, n_jobs=n_jobs), screened.scores.tobytes()


def test_any_number_of_threads_gives_the_same_bits():
    assert answers(1) == answers(2) == answers(7) == answers(-1)


def test_concurrent_callers():
    blas_threads = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(answers, [2] * 4)) == {answers()}
    assert [library["num_threads"] for library in threadpool_info()] == blas_threads


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child():
    expected = answers(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(answers, [2]).get(120) == expected


def test_an_error_in_a_worker_is_raised():
    def broken(x, y):
        raise ZeroDivisionError("in a worker")

    with pytest.raises(ZeroDivisionError, match="in a worker"):
        cv.screen(TABLE, 1, measure=broken, n_jobs=2)


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    gc.collect()  # an interrupt is lost if it lands in the finaliser of another test's object
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_stops_queued_and_nested_work(interruptible):
    started, pause = [], threading.Event()

    def step(item):
        started.append(item)
        if item == (0, 3):
            _thread.interrupt_main()
        pause.wait(0.002)

    with pytest.raises(KeyboardInterrupt), running(2):
        parallel_map(lambda outer: parallel_map(step, [(outer, k) for k in range(2000)]), range(50))
    assert len(started) < 1000


def test_long_work_shows_a_bar_on_request(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    cv.screen(TABLE, 1, progress=True)
    assert "Screening" in capsys.readouterr().err
    cv.screen(TABLE, 1)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("wanted", "count"), [(None, 1), (False, 0)])
def test_a_task_says_once_that_it_compiles(wanted, count, monkeypatch, capsys):
    monkeypatch.setattr(progress.CompileNotice, "told", False)
    numba.njit(lambda: 0)()
    assert not capsys.readouterr().err  # the user's own code is none of our business
    with running(progress=wanted):
        numba.njit(lambda: 1)()
        numba.njit(lambda: 2)()
    assert capsys.readouterr().err.count("Compiling") == count
