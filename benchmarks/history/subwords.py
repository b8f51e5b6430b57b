"""Subword training on one unbroken line. Each length doubles, so superlinear growth shows."""

import random
import string


class Subwords:
    params = ([50_000, 100_000, 200_000],)
    param_names = ("letters",)

    def setup(self, letters):
        from pyneuro.data import SubwordTokenizer

        self.train = SubwordTokenizer
        self.line = "".join(random.Random(0).choices(string.ascii_lowercase, k=letters))

    def time_train_on_one_line(self, letters):
        self.train(self.line)
