"""The kernels beside forks, Python's threads and PyTorch's OpenMP."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyneuro as pn
from pyneuro.backends import use_backend
from pyneuro.backends.cython.backend import CythonBackend

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")

IN_CHILD = """
import os, signal
def in_child(function):
    if os.fork() == 0:
        signal.alarm(200)  # a child that hangs must not outlive the test
        try:
            print(function(), flush=True)
        finally:
            os._exit(0)
    os.wait()
"""


@needs_fork
def test_kernels_and_replays_run_after_a_fork(run_script):
    script = """
import multiprocessing, pyneuro as pn
x = pn.ones(300, 300)
step = pn.capture(lambda x: (x @ x).mean())
def work(scale):
    return (x @ x)[0, 0].item(), step(scale * x).item()
work(1), work(1)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, [1, 2, 3]).get(200), work(4))
"""
    expected = [(300.0, 300.0), (300.0, 1200.0), (300.0, 2700.0)]
    assert run_script(script).stdout == f"{expected} (300.0, 4800.0)\n"


@needs_fork
def test_a_fork_while_another_thread_is_inside_a_captured_step(run_script):
    script = """
import threading, pyneuro as pn
inside, forked = threading.Event(), threading.Event()
def step(x, pause):
    if pause:
        inside.set(), forked.wait()
    return (x @ x).mean()
step, x = pn.capture(step), pn.ones(300, 300)
other = threading.Thread(target=step, args=(x, True))
other.start(), inside.wait()
in_child(lambda: step(x, False).item())
forked.set(), other.join()
"""
    assert run_script(IN_CHILD + script).stdout == "300.0\n"


@needs_fork
def test_forks_while_another_thread_allocates_draws_and_multiplies(run_script):
    script = """
import sys, threading, pyneuro as pn
sys.setswitchinterval(1e-5)
done = threading.Event()
def work():
    return (pn.rand(100, 100).ceil() @ pn.ones(100, 100)).max().item()
def keep_working():
    while not done.is_set():
        work()
work()
other = threading.Thread(target=keep_working)
other.start()
for _ in range(20):
    in_child(work)
done.set(), other.join()
"""
    assert run_script(IN_CHILD + script).stdout == "100.0\n" * 20


@needs_fork
@pytest.mark.usefixtures("torch")
def test_pytorch_loaded_first_and_a_fork_before_ours_loads(run_script):
    script = """
import torch
assert torch.ones(10**6).exp().log().sum() > 0  # which starts its threads
def ours():
    import pyneuro as pn
    return (pn.ones(300, 300) @ pn.ones(300, 300)).mean().item()
in_child(ours)
print(ours(), (torch.ones(300, 300) @ torch.ones(300, 300)).mean().item())
"""
    assert run_script(IN_CHILD + script).stdout.split() == ["300.0"] * 3


@pytest.mark.usefixtures("torch")
def test_pytorch_loaded_second_takes_turns_with_us(run_script):
    script = """
import pyneuro as pn
x = pn.ones(300, 300)
x @ x
import torch
y, tiny = torch.ones(300, 300), torch.full((10**6,), 1e-30)
for threads in 2, 1, 3:
    torch.set_num_threads(threads)
    print((x @ x).mean().item(), (y @ y).mean().item(), (tiny * 1e-10).count_nonzero().item())
"""
    # The last number shows that the threads, which the two share, have their subnormals back.
    assert run_script(script).stdout == "300.0 300.0 1000000\n" * 3


@pytest.mark.usefixtures("fast_backend")
def test_python_threads_that_train_at_once_get_the_bits_of_one_alone():
    backend, workers = CythonBackend(threads=2), 4
    together = threading.Barrier(workers)

    def train(seed, wait=lambda: None):
        with use_backend(backend):
            source = pn.Generator().manual_seed(seed)
            x = pn.randn(64, 40 + seed, generator=source)
            weight = pn.randn(40 + seed, 90, generator=source, requires_grad=True)
            optimizer = pn.optim.Adam([weight])

            def step(x):
                optimizer.zero_grad()
                pn.nn.functional.layer_norm(x @ weight, [90]).softmax(-1).square().sum().backward()
                optimizer.step()

            run = pn.capture(step) if seed % 2 else step
            wait()
            for _ in range(20):
                run(x)
            return weight.tolist()

    with ThreadPoolExecutor(workers) as pool:
        at_once = list(pool.map(train, range(workers), [together.wait] * workers))
    assert at_once == [train(seed) for seed in range(workers)]


@pytest.mark.usefixtures("fast_backend")
def test_python_threads_can_share_one_captured_step():
    step = pn.capture(lambda x: ((x @ x).relu() + 1).mean())
    inputs = [pn.full((64, 64), float(value)) for value in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = [result.item() for result in pool.map(step, inputs)]
    assert results == [64 * value**2 + 1 for value in range(40)]
