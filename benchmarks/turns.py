"""Engines that take turns, each in its own process, and the table that compares them."""

import math
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import numpy as np
from interpreter import InterpreterExecutor

OURS = ("pyneuro", "captured")
ROUNDS = 3
REACHABLE = 0.75  # the share of the peak that stands in for a target beyond it
_held = {}  # in each engine's own process


class Processes(ExitStack):
    """One process for each engine. In a ``pause``, the last one's idle threads stop spinning.

    ``peer_python`` is the interpreter for the engines other than pyneuro, if not this one.
    """

    def __init__(self, engines, pause=0.1, peer_python=None):
        super().__init__()
        self.pause = pause
        context = multiprocessing.get_context("spawn")
        self.pools = {
            name: self.enter_context(
                InterpreterExecutor(peer_python)
                if peer_python and name not in OURS
                else ProcessPoolExecutor(1, context)
            )
            for name in engines
        }

    def ask_all(self, function, *arguments):
        """Each engine's ``function(engine, *arguments)``, computed concurrently."""
        calls = {name: pool.submit(function, name, *arguments) for name, pool in self.pools.items()}
        return {name: call.result() for name, call in calls.items()}

    def ask(self, engine, function, *arguments):
        time.sleep(self.pause)
        return self.pools[engine].submit(function, *arguments).result()

    def best_seconds(self, case, rounds, function, *arguments):
        """Each engine's quickest turn. Taking turns, they all suffer a slow spell alike.

        ``function`` gives its seconds and an answer, which must be the same in every engine.
        """
        best = dict.fromkeys(self.pools, math.inf)
        for _ in range(rounds):
            answers = {}
            for engine in self.pools:
                seconds, answers[engine] = self.ask(engine, function, *arguments)
                best[engine] = min(best[engine], seconds)
            if any(answer != answers[engine] for answer in answers.values()):
                sys.exit(f"{case}: the engines disagree: {answers}")
        return best


def seconds_a_call(call, seconds, wait=None):
    """The time of one call in the quickest of several blocks, each 10 ms or more."""
    best, calls, blocks, deadline = math.inf, 1, 0, time.perf_counter() + seconds
    while time.perf_counter() < deadline or blocks < 2:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        if hasattr(result, "block_until_ready"):  # JAX runs ahead of Python
            result.block_until_ready()
        if wait:
            wait()
        elapsed = time.perf_counter() - start
        if elapsed < 0.01:
            calls *= 2
        else:
            best, blocks = min(best, elapsed / calls), blocks + 1
    return best


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*columns):
    print("\n|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")


def yes_or_no(condition):
    return "yes" if condition else "no"


def milliseconds(seconds):
    return f"{seconds * 1e3:.3g}" if seconds < 0.9 else f"{seconds * 1e3:.0f}"


def best_peer(seconds):
    return min((taken for engine, taken in seconds.items() if engine not in OURS), default=math.nan)


def target_for(seconds, floor, share=0.5):
    """A share of the best peer's time, unless that is too near the ``floor`` that the peak sets."""
    return max(share * best_peer(seconds), floor / REACHABLE)


def print_times_header(name, engines, *more):
    times = (f"{engine} ms" for engine in engines)
    print_header(name, *times, "× best peer", "of peak", "target ms", "met", *more)


def print_times(label, seconds, floor, target, *more):
    ours = seconds.get("captured", seconds.get("pyneuro"))
    cells = [*map(milliseconds, seconds.values()), f"{best_peer(seconds) / ours:.2f}"]
    cells += [f"{floor / ours:.0%}" if floor else "", milliseconds(target)]
    print_row(label, *cells, yes_or_no(ours <= target), *more)


def compare_steps(label, engines, peak, make, *arguments, rounds=ROUNDS):
    """Print a row of times, after checking that the engines' results agree.

    ``make(engine, *arguments)`` gives some results, a function that takes some steps, how many it
    takes, and the FLOP of each.
    """
    with Processes(engines) as processes:
        loaded = [processes.ask(engine, _load, make, engine, *arguments) for engine in engines]
        for results, _ in loaded:
            np.testing.assert_allclose(results, loaded[-1][0], rtol=1e-3, equal_nan=False)
        best = processes.best_seconds(label, rounds, _time_steps)
    floor = loaded[0][1] / peak
    print_times(label, best, floor, target_for(best, floor))


def _load(make, *arguments):
    results, _held["call"], _held["steps"], flops = make(*arguments)
    for _ in range(2):  # record and plan, or compile
        _held["call"]()
    return results, flops


def _time_steps():
    start = time.perf_counter()
    _held["call"]()
    return (time.perf_counter() - start) / _held["steps"], None
