"""Training steps and single operations on a GPU. Without one, all are skipped."""

from engines import operation_of
from layer_models import make_step
from workloads import GPU_WORKLOADS

import pyneuro

CASES = ["matmul:4096x4096x4096:nn", "softmax:16384x1024", "attention:64x6x256x64"]


class _OnGPU:
    def start(self, make_call):
        if "cupy" not in pyneuro.available_backends():
            raise NotImplementedError("no GPU")  # which is how asv is told to skip
        pyneuro.set_backend("cupy")
        self.call = make_call()
        self.run_ten()  # kernels are compiled, and a graph is made, on first use

    def run_ten(self):
        """The host runs ahead of the GPU, as it does in training, and waits only at the end."""
        for _ in range(10):
            self.call()
        pyneuro.cuda.synchronize()


class TrainingSteps(_OnGPU):
    params = (list(GPU_WORKLOADS), ["cupy captured", "cupy"])
    param_names = ("workload", "backend")

    def setup(self, workload, backend):
        fast = backend.endswith("captured")
        self.start(lambda: make_step(pyneuro, GPU_WORKLOADS[workload], fast=fast))

    def time_ten_steps(self, workload, backend):
        self.run_ten()


class Kernels(_OnGPU):
    params = (CASES,)
    param_names = ("case",)

    def setup(self, case):
        self.start(lambda: operation_of(case).make_call(pyneuro))

    def time_ten_calls(self, case):
        self.run_ten()
