"""The cases of peers.py, as each engine runs them in its own process."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace

import layer_models
import numpy as np
from operations import parse_everyday, parse_kernel, upstream_gradient
from turns import OURS, seconds_a_call
from workloads import GPU_WORKLOADS, WORKLOADS, parse_workload

ENGINES = {
    "training": ["pyneuro", "captured", "torch", "compiled", "jax"],
    "matmul": ["pyneuro", "torch", "jax", "numpy"],
    "softmax": ["pyneuro", "torch", "jax"],
    "attention": ["pyneuro", "torch", "jax"],
    "everyday": ["pyneuro", "torch"],
}
ON_GPU = [*OURS, "torch", "graphed", "compiled"]  # PyTorch eager, as a CUDA graph, and compiled too
_held = {}  # in each engine's own process


def kind_of(case):
    name = case.partition(":")[0]
    if name in WORKLOADS | GPU_WORKLOADS:
        return "training"
    return name if name in ("matmul", "softmax", "attention") else "everyday"


def operation_of(case):
    return parse_everyday(case) if kind_of(case) == "everyday" else parse_kernel(case)


def _make_call(engine, case, training, dtype):
    """A function of no arguments that runs the case once."""
    if engine == "jax":
        return _make_jax_call(case, training, dtype)
    if engine == "numpy":
        return operation_of(case).make_call(SimpleNamespace(tensor=np.array), dtype)
    module = import_module("pyneuro" if engine in OURS else "torch")
    if kind_of(case) != "training":
        return operation_of(case).make_call(module, dtype)
    fast = engine in ("captured", "compiled")
    workload = parse_workload(case)
    return layer_models.make_step(module, workload, fast=fast, training=training, dtype=dtype)


def _make_gpu_call(engine, case, training, dtype, precision):
    """A function that starts a training step, and one that waits for all such steps to end."""
    module = import_module("pyneuro" if engine in OURS else "torch")
    if engine in OURS:
        module.set_float32_matmul_precision(precision)
    else:
        module.backends.cudnn.allow_tf32 = False  # which its recurrent layers use by default
    call = layer_models.make_step(
        module,
        parse_workload(case),
        fast=engine in ("captured", "compiled"),
        training=training,
        dtype=dtype,
        device="cuda",
        graphed=engine in ("graphed", "compiled"),
        autocast=precision == "medium" and engine not in OURS,
    )
    return call, module.cuda.synchronize


def _make_jax_call(case, training, dtype):
    jax = import_module("jax")
    jax.config.update("jax_enable_x64", dtype == "float64")
    jax_models = import_module("jax_models")
    if kind_of(case) == "training":
        return jax_models.make_step(parse_workload(case), training=training, dtype=dtype)
    operation = operation_of(case)
    arrays = [jax.numpy.asarray(array) for array in operation.arrays(dtype)]
    if kind_of(case) != "attention":
        return partial(jax.jit(partial(operation.function, jax.nn)), *arrays)
    grad = jax.numpy.asarray(upstream_gradient(arrays[0].shape, dtype))
    both = jax.jit(lambda g, *qkv: jax.vjp(jax_models.causal_attention, *qkv)[1](g))
    return lambda: both(grad, *arrays)[0]


def load(engine, case, training, dtype, on_gpu, precision="highest"):
    """Make a case ready in this process, and give the result to check against other engines'."""
    if on_gpu:
        _held["call"], _held["wait"] = _make_gpu_call(engine, case, training, dtype, precision)
    else:
        _held["call"], _held["wait"] = _make_call(engine, case, training, dtype), None
    # A training step's third loss depends on its gradients and on the optimiser.
    calls = layer_models.STEPS_BEFORE_A_GRAPH + 2 if on_gpu else 3
    return [_as_array(_held["call"]()) for _ in range(calls)][-1]


def describe_gpu(engine):
    """The engine's version and GPU, or None if it has no GPU."""
    module = import_module("pyneuro" if engine in OURS else "torch")
    if not module.cuda.is_available():
        return None
    return f"{module.__name__} {module.__version__} on {module.cuda.get_device_name(0)}"


def time_loaded(seconds):
    """One turn at the case that was loaded last, for ``Processes.best_seconds``."""
    return seconds_a_call(_held["call"], seconds, _held["wait"]), None


def _as_array(result):
    return np.array(result.detach().cpu().numpy() if hasattr(result, "detach") else result, float)
