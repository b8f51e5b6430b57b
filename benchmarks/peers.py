"""Time pyneuro beside PyTorch, JAX and NumPy, after checking that their results agree.

A case is a group (training, kernels, everyday) or one shape of anything in a group:
gpt, lstm:batch=4,width=200,length=100, matmul:333x777x555:nt, attention:1x8x1024x64, topk:64x50257
"decoding" comes first and alone, and has options of its own: see "decoding --help".
"""

import argparse
import math
import os
import sys
from itertools import groupby

import decoding
import numpy as np
from engines import ENGINES, ON_GPU, describe_gpu, kind_of, load, operation_of, time_loaded
from machine import limit_machine, peak_megabytes, peak_rates
from operations import EVERYDAY, KERNELS
from turns import (
    ROUNDS,
    Processes,
    best_peer,
    milliseconds,
    print_header,
    print_row,
    print_times,
    print_times_header,
    target_for,
    yes_or_no,
)
from workloads import GPU_WORKLOADS, WORKLOADS, draw_workloads, parse_workload

GROUPS = {"training": list(WORKLOADS), "kernels": KERNELS, "everyday": EVERYDAY}
WITH_MEMORY = ("training", "attention")  # each of these gets new processes, for their peak memory
LARGER_THAN_CACHES = 64e6  # bytes
# Times as fast as the best peer. For the other workloads it is 1.25.
GPU_TARGETS = {"lstm": 2, "gru": 2, "gpt-10m": 1.1}


def check_agreement(case, results, tolerance):
    expected = results.get("torch", next(iter(results.values())))
    for engine, result in results.items():
        if kind_of(case) != "training" and operation_of(case).random:
            agrees = result.shape == expected.shape and np.isfinite(result).all()
        else:
            agrees = np.abs(result - expected).max() <= tolerance * np.abs(expected).max()
        if not agrees:
            sys.exit(f"{case}: {engine} gives {result}, which is not {expected}")


def start(engines, options):
    return Processes(engines, 0.15 if "numpy" in engines else 0.03, options.peer_python)


def load_case(case, processes, options):
    how = case, not options.inference, options.dtype, options.gpu, options.precision
    tolerance = 2**-7 if options.precision == "medium" else 1e-3  # bfloat16's epsilon
    check_agreement(case, processes.ask_all(load, *how), tolerance)


def measure(case, processes, options):
    """Each engine's seconds for one call."""
    load_case(case, processes, options)
    turn = options.turn or (0.5 if kind_of(case) == "training" else 0.08)  # seconds
    return processes.best_seconds(case, ROUNDS, time_loaded, turn)


def work_of(case, options):
    """The FLOP of a case's products, and the bytes that no cache can spare it."""
    itemsize = np.dtype(options.dtype).itemsize
    if kind_of(case) != "training":
        return operation_of(case).flops, 0
    workload = parse_workload(case)
    tables = 0 if workload.model == "mlp" else workload.classes * workload.width
    weights = workload.matrix_entries * itemsize
    if options.inference:
        return workload.flops(training=False), weights if weights > LARGER_THAN_CACHES else 0
    stored = weights + tables * itemsize
    # Each product reads its weights twice. A gradient is written; Adam reads four and writes three.
    return workload.flops(), 2 * weights + 8 * stored if 4 * stored > LARGER_THAN_CACHES else 0


def compare(case, processes, peak, options):
    """Time a case, and print its row."""
    kind, seconds = kind_of(case), measure(case, processes, options)
    flops, traffic = work_of(case, options)
    floor = max(flops / peak[0], traffic / peak[1])
    if kind == "matmul":
        target = 1.05 * best_peer(seconds)
    else:
        target = target_for(seconds, floor, 1.5 if kind == "everyday" else 0.5)
    memory = []
    if kind in WITH_MEMORY:
        memory = [" / ".join(f"{processes.ask(name, peak_megabytes):.0f}" for name in seconds)]
    print_times(case, seconds, floor, target, *memory)


def compare_on_cpu(cases, options):
    limit_machine(options.threads, options.simd)
    peak = peak_rates(options.threads, options.simd, options.dtype)
    print(
        f"{options.threads} threads, {options.dtype}: {peak[0] / 1e9:.0f} GFLOP/s at peak, "
        f"{peak[1] / 1e9:.0f} GB/s from memory"
    )
    for kind, alike in groupby(cases or GROUPS["training"], kind_of):
        engines = [engine for engine in ENGINES[kind] if engine not in options.skip]
        print_times_header("case", engines, *(["peak MB"] if kind in WITH_MEMORY else []))
        for together in ([case] for case in alike) if kind in WITH_MEMORY else [alike]:
            with start(engines, options) as processes:
                for case in together:
                    compare(case, processes, peak, options)


def compare_on_gpu(cases, options):
    """Captured steps against PyTorch's best, and uncaptured ones against its eager mode."""
    if others := [case for case in cases if kind_of(case) != "training"]:
        sys.exit(f"--gpu times training steps only, not {others[0]}")
    engines = [engine for engine in ON_GPU if engine not in options.skip]
    with start(engines, options) as processes:
        gpus = processes.ask_all(describe_gpu)
        if missing := [engine for engine, gpu in gpus.items() if gpu is None]:
            sys.exit(f"Nothing was timed: no GPU for {', '.join(missing)}")
        print(*dict.fromkeys(gpus.values()), options.dtype, options.precision, sep="; ")
        times = (f"{engine} ms" for engine in engines)
        print_header("case", *times, "× best peer", "target", "met", "uncaptured × eager")
        for case in cases or GPU_WORKLOADS:
            if options.check_only:
                load_case(case, processes, options)
                continue
            seconds = measure(case, processes, options)
            uncaptured, captured, eager = (seconds.get(name, math.nan) for name in ON_GPU[:3])
            gain = best_peer(seconds) / captured
            target = GPU_TARGETS.get(case.partition(":")[0], 1.25)
            target = 1 if options.precision == "medium" else target
            cells = [*map(milliseconds, seconds.values()), f"{gain:.2f}", target]
            print_row(case, *cells, yes_or_no(gain >= target), f"{eager / uncaptured:.2f}")


def compare_scaling(cases, options):
    """Captured steps beside PyTorch's eager mode, on each number of threads."""
    cases = cases or GROUPS["training"]
    engines = [engine for engine in ("captured", "torch") if engine not in options.skip]
    rows = {case: [] for case in cases}
    thread_counts = sorted(options.scaling, reverse=True)  # limit_machine only removes cores
    for thread_count in thread_counts:
        limit_machine(thread_count, options.simd)
        with start(engines, options) as processes:
            for case in cases:
                rows[case] += map(milliseconds, measure(case, processes, options).values())
    print_header(
        "case", *(f"{engine} ms, {n} threads" for n in thread_counts for engine in engines)
    )
    for case, cells in rows.items():
        print_row(case, *cells)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help="default: training")
    parser.add_argument(
        "--draw", type=int, metavar="SEED", help="two random shapes of each workload"
    )
    parser.add_argument("--inference", action="store_true", help="the forward pass and loss alone")
    parser.add_argument("--gpu", action="store_true", help="training steps on the cupy backend")
    parser.add_argument(
        "--precision",
        choices=["highest", "medium"],
        default="highest",
        help="with --gpu; medium is compared with PyTorch's bfloat16 autocast",
    )
    parser.add_argument(
        "--check-only",
        action="store_true",
        help="with --gpu, compare the losses and fill the compilers' caches, but time nothing",
    )
    parser.add_argument("--peer-python", metavar="PATH", help="the interpreter that has the peers")
    parser.add_argument("--turn", type=float, metavar="SECONDS", help="each engine's time a round")
    parser.add_argument("--scaling", type=int, nargs="+", metavar="THREADS", help="e.g. 2 8 16")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--simd", choices=["best", "avx2"], default="best")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--skip", nargs="+", default=[], metavar="ENGINE", help="e.g. compiled jax")
    return parser.parse_args()


def main():
    if sys.argv[1:2] == ["decoding"]:
        decoding.main(sys.argv[2:])
        return
    options = parse_options()
    cases = [case for name in options.cases for case in GROUPS.get(name, [name])]
    if options.draw is not None:
        cases += map(str, draw_workloads(options.draw))
    if options.gpu:
        compare_on_gpu(cases, options)
    elif options.scaling:
        compare_scaling(cases, options)
    else:
        compare_on_cpu(cases, options)


if __name__ == "__main__":
    main()
