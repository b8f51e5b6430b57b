"""Runs generated programs with and without capture, and compares all that they do.

python -m tests.capture.fuzz --count 10000 --seed 1000000
"""

import argparse
import contextlib
import io
import os
import warnings
from collections import Counter
from unittest.mock import patch

import pyneuro as pn
from tests.capture.counting import count_replays
from tests.capture.state_programs import generate_program


def _get_bits(tensor):
    return None if tensor is None else tensor.detach().numpy().tobytes()


def run_program(code, capture):
    """Return the results or errors of the calls, the printed text and the final state."""
    namespace, outcomes, steps = {"__name__": "generated"}, [], []

    def call(x):
        if not steps:
            steps.append(capture(namespace["step"]))
        try:
            outcomes.append(steps[0](x).detach())
        except pn.CaptureError:
            raise
        except (IndexError, RuntimeError) as error:
            outcomes.append(str(error))

    namespace["call"] = call
    with patch.dict(os.environ), contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, namespace)
    parameters = list(namespace["model"].parameters())
    tensors = [*parameters, *(p.grad for p in parameters), *namespace["kept"], namespace["average"]]
    return {
        "outcomes": [x if isinstance(x, str) else _get_bits(x) for x in outcomes],
        "output": output.getvalue(),
        "tensors": [_get_bits(x) for x in (*tensors, getattr(namespace["holder"], "last", None))],
        "state": repr(namespace["final_state"]),
        "modes": (namespace["model"].training, namespace["optimizer"].param_groups[0]["lr"]),
        "generator": pn.get_rng_state().tolist(),
    }


def check_programs(seeds):
    """Raise AssertionError at the first difference, or else return counts of what happened."""
    counts = Counter()
    for seed in seeds:
        source = generate_program(seed)
        code = compile(source, "<generated>", "exec")
        with patch.object(pn, "capture", lambda function: function):
            expected = run_program(code, pn.capture)
        with count_replays() as replays, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                actual = run_program(code, pn.capture)
            except pn.CaptureError:
                counts["programs that raised CaptureError"] += 1
                continue
        differences = [name for name in expected if actual[name] != expected[name]]
        assert not differences, f"seed {seed} differs in {differences}:\n{source}"
        function_count = 1 + source.count("@pn.capture")
        assert len(caught) <= function_count, f"seed {seed} has {len(caught)} warnings:\n{source}"
        counts["programs that agreed"] += 1
        counts["programs that replayed"] += bool(replays)
        counts["programs that warned"] += bool(caught)
        counts["calls"] += len(actual["outcomes"])
        counts["calls that replayed"] += len(replays)
    return counts


def check_counts(counts, program_count):
    """A capture that never replayed, or always raised, would agree on every program."""
    assert counts["programs that replayed"] >= 0.4 * program_count, counts
    assert counts["programs that raised CaptureError"] <= 0.1 * program_count, counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed")
    options = parser.parse_args()
    pn.set_backend("cython")
    totals = check_programs(range(options.seed, options.seed + options.count))
    for name, total in sorted(totals.items()):
        print(f"{name}: {total:,}")
    check_counts(totals, options.count)
