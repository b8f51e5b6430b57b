"""What PyTorch has and pyneuro lacks says so."""

import inspect
from importlib import import_module

import pytest

import pyneuro as pn
from pyneuro.missing.advice import ADVICE

PACKAGES = ["", ".nn", ".nn.functional", ".nn.utils", ".optim", ".optim.lr_scheduler", ".cuda"]
PACKAGES += [".autograd", ".utils", ".utils.data", ".nn.init", ".linalg", ".special"]


def pairs(torch):
    packages = [(import_module(f"pyneuro{p}"), import_module(f"torch{p}")) for p in PACKAGES]
    return [
        *packages,
        (pn.ones(1, 1), torch.ones(1, 1)),
        (pn.nn.Linear(1, 1), torch.nn.Linear(1, 1)),
    ]


def test_every_name_of_pytorchs_works_or_says_that_it_is_missing(torch):
    internal = {"T_destination", "call_super_init", "dump_patches"}
    internal.add("smart_apply")  # which transformers gives to every PyTorch module
    for ours, theirs in pairs(torch):
        for name in set(dir(theirs)) - internal:
            if not name.startswith("_") and not hasattr(ours, name):
                with pytest.raises(AttributeError, match=f"not have '{name}'.*docs/pytorch.md"):
                    getattr(ours, name)


def test_advice_is_only_for_names_that_are_really_missing(torch):
    import_module("torch.utils.data.distributed")
    lacking = {
        name.removesuffix("_")
        for ours, theirs in pairs(torch)
        for name in dir(theirs)
        if name not in dir(ours)
    }
    assert set(ADVICE) - lacking <= {"tensorboard", "onnx"}  # PyTorch imports these on demand


@pytest.mark.parametrize(
    ("code", "error", "advice"),
    [
        ("pn.float16", AttributeError, "float32"),
        ("pn.compile", AttributeError, "pyneuro.capture"),
        ("pn.set_default_dtype(pn.float64)", AttributeError, "dtype=float64"),
        ("pn.cuda.amp", AttributeError, "no mixed precision"),
        ("pn.nn.Conv2d", AttributeError, "Conv1d"),
        ("pn.nn.functional.max_pool2d", AttributeError, "unfold"),
        ("pn.optim.NAdam", AttributeError, "AdamW"),
        ("pn.ones(1).int()", AttributeError, "int64"),
        ("pn.nn.Parameter(pn.ones(1)).resize_(2)", AttributeError, "reshape"),
        ("pn.nn.ReLU().half()", AttributeError, "float32"),
        ("from pyneuro import autocast", ImportError, "no mixed precision"),
        ("from pyneuro.nn import Conv2d", ImportError, "Conv1d"),
        ("from pyneuro.nn.functional import interpolate", ImportError, "repeat_interleave"),
        ("from pyneuro.autograd import Variable", ImportError, "requires_grad_"),
        ("from pyneuro.nn.parallel import DistributedDataParallel", ImportError, "mpiexec"),
        ("import pyneuro.distributed as dist", ImportError, "mpiexec"),
    ],
)
def test_the_error_offers_the_nearest_thing(code, error, advice):
    with pytest.raises(error, match=f"^pyneuro.* does not have .*{advice}.*Coming from PyTorch"):
        exec(code, {"pn": pn})


def test_a_missing_name_is_not_listed_and_stays_free_for_use():
    x, model = pn.nn.Parameter(pn.ones(1, 1)), pn.nn.Module()
    assert not hasattr(x, "half")
    assert "half" not in dir(x)
    assert "sum" in dict(inspect.getmembers(x))
    model.half, x.name = pn.nn.ReLU(), "gain"
    model.register_buffer("type", pn.ones(1))
    assert (x.name, list(model.state_dict())) == ("gain", ["type"])
    assert "half" in dir(model)
    assert list(model.children()) == [model.half]


def test_reading_a_tensors_attributes_takes_no_detour():
    assert not hasattr(pn.Tensor, "__getattr__")
    assert not hasattr(pn.nn.Module, "__getattr__")


def test_other_packages_keep_pythons_own_error():
    with pytest.raises(ModuleNotFoundError, match="No module named") as caught:
        import_module("json.nothing")
    assert caught.value.name == "json.nothing"
