"""Convolutions, forward and backward."""

from convolution import CASES, make


class Convolution:
    params = (CASES,)
    param_names = ("case",)

    def setup(self, case):
        self.steps = make("pyneuro", case)[1]

    def time_steps(self, case):
        self.steps()
