"""Whole training steps."""

import time
import warnings

from layer_models import make_step
from workloads import WORKLOADS, parse_workload

import pyneuro


class TrainingStep:
    params = (list(WORKLOADS), ["cython captured", "cython", "python"])
    param_names = ("workload", "backend")

    def setup(self, workload, backend):
        captured = backend.endswith("captured")
        if backend == "python" and workload != "mlp-tiny":
            raise NotImplementedError("minutes a step")  # which is how asv is told to skip
        pyneuro.set_backend(backend.split()[0])
        self.step = make_step(pyneuro, WORKLOADS[workload], fast=captured)
        self.step()
        self.step()  # a capture is planned at its first replay

    def time_step(self, workload, backend):
        self.step()

    def peakmem_step(self, workload, backend):
        self.step()


class StepThatCannotBeReplayed:
    """An mlp-tiny step with a side effect. The target is 1.2 times the uncaptured time."""

    params = (["counter", "clock"], ["captured", "uncaptured"])
    param_names = ("side_effect", "mode")

    def setup(self, side_effect, mode):
        pyneuro.set_backend("cython")
        train = make_step(pyneuro, WORKLOADS["mlp-tiny"])
        self.count = 0

        def step():
            if side_effect == "counter":
                self.count += 1
            else:
                time.perf_counter()
            return train()

        self.step = pyneuro.capture(step) if mode == "captured" else step
        with warnings.catch_warnings(action="ignore"):
            self.step()
            self.step()

    def time_step(self, side_effect, mode):
        self.step()


class Recording:
    """The first call of a captured step, and its first replay, which plans the program."""

    params = (["mlp-tiny", "gpt:batch=1,width=16,length=4"],)
    param_names = ("workload",)

    def setup(self, workload):
        pyneuro.set_backend("cython")
        self.train = make_step(pyneuro, parse_workload(workload))

    def time_first_two_calls(self, workload):
        step = pyneuro.capture(self.train.func)
        step(*self.train.args)
        step(*self.train.args)
