"""Time GPT-2 beside CTranslate2 and transformers, in float32, after checking that they agree.

Each engine has a process of its own, and they take turns. The models come from the hub, and
CTranslate2's converted copy is kept in the user's cache folder.
"""

import argparse
import math
import os
import time

from decoding_engines import ENGINES, convert, make_tuning_step
from machine import limit_machine, peak_megabytes, peak_rates
from turns import Processes, compare_steps, print_header, print_row, print_times_header, yes_or_no

PROMPT = "The history of the printing press begins in the city of"
CASES = {  # prompt tokens, new tokens, beams, and the target as a multiple of CTranslate2's speed
    "greedy": (11, 64, 1, 1.9),
    "beams": (11, 64, 4, 3.0),
    "prompt": (512, 1, 1, 1.0),
}
_held = {}  # in each engine's own process


def load(engine, model):
    """Seconds to import the engine and read the model, and the peak megabytes so far."""
    start = time.perf_counter()
    _held["engine"] = ENGINES[engine](model)
    return time.perf_counter() - start, peak_megabytes()


def decode(ids, tokens, beams):
    start = time.perf_counter()
    new = _held["engine"](ids, tokens, beams)
    return time.perf_counter() - start, new


def weight_megabytes():
    return _held["engine"].weight_bytes / 2**20


def prompt_ids(model, length):
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    file = model, "tokenizer.json"
    tokenizer = Tokenizer.from_file(try_to_load_from_cache(*file) or hf_hub_download(*file))
    return tokenizer.encode(" ".join([PROMPT] * length)).ids[:length]


def compare_decoding(cases, options):
    engines = [engine for engine in ENGINES if engine not in options.skip]
    with Processes(["preparing"]) as helper:  # so that no download or conversion is timed
        helper.ask("preparing", load, "pyneuro", options.model)
        if "ctranslate2" in engines:
            helper.ask("preparing", convert, options.model)

    with Processes(engines) as processes:
        loads = [processes.ask(engine, load, engine, options.model) for engine in engines]
        weights = processes.ask("pyneuro", weight_megabytes)
        print_header(options.model, *engines, "× CTranslate2", "target", "met")
        for case in cases:
            length, tokens, beams, target = CASES[case]
            ids = prompt_ids(options.model, length)
            best = processes.best_seconds(case, options.rounds, decode, ids, tokens, beams)
            ratio = best.get("ctranslate2", math.nan) / best["pyneuro"]
            if tokens > 1:
                cells = [f"{case}, tokens/s", *(f"{tokens / s:.1f}" for s in best.values())]
            else:
                cells = [f"{length}-token prompt, s", *(f"{s:.3f}" for s in best.values())]
            print_row(*cells, f"{ratio:.2f}", target, yes_or_no(ratio >= target))

        times, sizes = zip(*loads, strict=True)
        print_row(
            "import and load, s", *(f"{s:.2f}" for s in times), "", 1, yes_or_no(times[0] < 1)
        )
        at_end = [processes.ask(engine, peak_megabytes) for engine in engines]
        for moment, peaks in (("loading", sizes), ("decoding", at_end)):
            cells = [f"peak MB after {moment}", *(f"{size:.0f}" for size in peaks), ""]
            print_row(*cells, f"{1.5 * weights:.0f}", yes_or_no(peaks[0] < 1.5 * weights))


def compare_tuning(options):
    engines = [name for name in ("captured", "torch", "compiled") if name not in options.skip]
    shape = options.batch_size, options.context
    peak, _ = peak_rates(options.threads)
    print_times_header("fine-tuning", engines)
    label = "distilgpt2, {} × {}".format(*shape)
    compare_steps(label, engines, peak, make_tuning_step, *shape, rounds=options.rounds)


def main(arguments=None):
    everything = [*CASES, "tuning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(everything)}; default: all")
    parser.add_argument("--model", default="openai-community/gpt2", help="the one to decode with")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--batch-size", type=int, default=4, help="in fine-tuning")
    parser.add_argument("--context", type=int, default=128, help="in fine-tuning")
    peers = ["ctranslate2", "transformers", "compiled"]
    parser.add_argument("--skip", nargs="+", default=[], choices=peers)
    options = parser.parse_args(arguments)
    cases = options.cases or everything
    if unknown := set(cases) - set(everything):
        parser.error(f"unknown case {unknown.pop()}")

    limit_machine(options.threads)
    if decoding := [case for case in cases if case in CASES]:
        compare_decoding(decoding, options)
    if "tuning" in cases:
        compare_tuning(options)


if __name__ == "__main__":
    main()
