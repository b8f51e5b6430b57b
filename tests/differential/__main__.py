"""python -m tests.differential --programs N --seed S: compare programs S, S + 1, …"""

import argparse
import sys
import time
from importlib import import_module
from importlib.util import find_spec

import pyneuro as pn
from tests.differential.engines import Backend, PyTorch, leading_backend
from tests.differential.search import reports
from tests.differential.tally import Tally

parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
parser.add_argument("--programs", type=int, default=1000, help="how many to run")
parser.add_argument("--seed", type=int, default=0, help="that of the first program")
options = parser.parse_args()

backends = [Backend(name) for name in pn.available_backends()]
followers = [backend for backend in backends if backend.name != leading_backend().name]
if find_spec("torch"):
    followers.append(PyTorch(import_module("torch")))
capturing = [backend for backend in backends if backend.name != "python"]

tally, faults = Tally(), 0
seeds = range(options.seed, options.seed + options.programs)
for report in reports(seeds, followers, capturing, tally):
    print(report, end="\n\n", flush=True)
    faults += 1
print(f"{tally}\n{faults} faults, in {time.process_time():.0f} s of CPU")
exceeded_caps = tally.find_exceeded_caps()
sys.exit("\n".join(exceeded_caps) or (1 if faults else 0))
