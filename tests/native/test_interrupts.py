"""Ctrl-C stops a long kernel or replay part of the way through."""

import _thread
import gc
import operator
import signal
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from pyneuro.backends import Activation, Reduction, Unary
from pyneuro.backends.cython.backend import CythonBackend
from pyneuro.training.run_folder import RunFolder
from tests.kernels.running import subnormals_work


@pytest.fixture(params=[1, 2], ids="{}-threads".format)
def native(request, fast_backend):
    return CythonBackend(threads=request.param)


@contextmanager
def handling_ctrl_c(handler):
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def call_with_ctrl_c_pending(function, *args):
    """No Python code runs between the two calls, so the signal is there for the second to find."""
    gc.disable()  # or a finalizer, or Hypothesis's callback, could be the one to find it
    try:
        list(map(operator.call, [_thread.interrupt_main, partial(function, *args)]))
    finally:
        gc.enable()


def interrupt(function, *args):
    with handling_ctrl_c(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        call_with_ctrl_c_pending(function, *args)
    assert subnormals_work()


def ones(*shape):
    """With dense rows, and the memory of only one."""
    return np.broadcast_to(np.ones(shape[-1]), shape)


def assert_begun_and_not_finished(out):
    assert 0 < np.count_nonzero(out) < out.size


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_product_stops(native, batch):
    out = np.zeros((*batch, 1024, 1024))
    interrupt(native.kernels.matmul, ones(*batch, 1024, 2**15), ones(*batch, 2**15, 1024), out)
    assert_begun_and_not_finished(out)


def test_attention_stops(native):
    q, out, memo = ones(1, 1, 2**14, 32), np.zeros((1, 1, 2**14, 32)), np.zeros((1, 1, 2**14, 2))
    interrupt(native.kernels.attention, q, q, q, None, None, 1.0, 0.0, None, out, memo)
    assert_begun_and_not_finished(out)


@pytest.mark.parametrize("width", [256, 1024], ids=["cached weights", "shared weights"])
def test_a_recurrent_layer_stops(native, width):
    states = np.zeros((2**19 // width + 1, 16, width))
    inputs = ones(len(states) - 1, 16, width)
    interrupt(native.kernels.rnn_scan, Activation.TANH, inputs, ones(width, width), None, states)
    assert_begun_and_not_finished(states[1:])


def test_a_replay_of_many_short_kernels_stops(native):
    x, finished = np.ones(10**5), np.zeros(1)
    calls = [(native.kernels.unary, (Unary.SQRT, x, x))] * 2000
    program = native._binding.Program([*calls, (native.kernels.copy, (1.0, finished))])
    interrupt(program, [native.empty((0,), x.dtype)])
    assert not finished.any()


def test_a_handler_that_returns_may_use_the_kernels_and_spoils_nothing(native):
    x, out, seen = ones(2**10, 2**20)[..., None], np.zeros((2**10, 1)), []

    def handler(*_):
        total = np.zeros((1, 1))
        native.kernels.matmul(ones(1, 5), ones(5, 1), total)
        seen.append((total.item(), subnormals_work(), out.all()))

    with handling_ctrl_c(handler):
        call_with_ctrl_c_pending(native.kernels.reduce, Reduction.SUM, x, out)
    assert seen == [(5, True, False)]
    assert (out == 2**20).all()


ENDLESS_VALIDATION = """
import signal, sys, threading, time, numpy as np
from pyneuro.backends import find_backend
from pyneuro.cli.main import main
from pyneuro.training import loop

def press_once_begun(out):
    while not out[0, 0]:
        time.sleep(0.01)
    signal.raise_signal(signal.SIGINT)

def validate(*_, **__):
    x, out = np.broadcast_to(np.ones(2**20), (2**14, 2**20)), np.zeros((2**14, 2**11))
    threading.Thread(target=press_once_begun, args=[out]).start()
    find_backend().kernels.matmul(x, x[: 2**11].T, out)  # 7e13 operations

signal.signal(signal.SIGINT, signal.default_int_handler)
loop._validate = validate
sys.exit(main({arguments}))
"""


def test_training_stops_inside_a_kernel_and_leaves_a_checkpoint(run_script, tmp_path):
    (tmp_path / "text").write_text("to be or not to be " * 200)
    arguments = ["train", str(tmp_path / "text"), "--out", str(tmp_path / "run"), "--steps", "20"]
    arguments += ["--width", "8", "--layers", "1", "--heads", "1", "--context", "4"]
    outcome = run_script(ENDLESS_VALIDATION.format(arguments=arguments), check=False)
    assert outcome.returncode == 130, outcome.stderr
    assert 0 < RunFolder(tmp_path / "run").load()[1].step < 20
