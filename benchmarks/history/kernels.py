"""Single operations, through the public API."""

from engines import operation_of
from operations import everyday

import pyneuro

SMALL = ["matmul:64x64x64:nn", "softmax:768x64", "attention:1x2x32x16"]
LARGE = [
    *(
        f"matmul:{size}:{turn}"
        for size in ("1024x1024x1024", "8x1024x1024")
        for turn in ("nn", "nt")
    ),
    *("softmax:4096x1024", "softmax:64x50257", "attention:12x4x64x32"),
    *(f"attention:1x2x{length}x64" for length in (1024, 10240)),
]


class Kernel:
    params = (SMALL + LARGE, ["cython", "python"])
    param_names = ("case", "backend")

    def setup(self, case, backend):
        if backend == "python" and case in LARGE:
            raise NotImplementedError("too slow to be of interest")
        pyneuro.set_backend(backend)
        self.call = operation_of(case).make_call(pyneuro)

    def time_call(self, case, backend):
        self.call()

    def peakmem_call(self, case, backend):
        self.call()


class Everyday:
    params = (list(everyday(1, 1)),)
    param_names = ("operation",)
    rounds, repeat = 1, 5

    def setup(self, operation):
        pyneuro.set_backend("cython")
        self.call = everyday(768, 130)[operation].make_call(pyneuro)

    def time_call(self, operation):
        self.call()
