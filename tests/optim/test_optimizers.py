"""SGD, Adam and AdamW against PyTorch, and what a step asks of the backend."""

import copy

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn, optim
from pyneuro.backends import observing
from tests.nn.oracle import Log, assert_close, normal

pytestmark = pytest.mark.usefixtures("backend")

SETTINGS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.1, "weight_decay": 0.2, "foreach": False}),
    ("SGD", {"lr": 0.1, "momentum": 0.9}),
    ("SGD", {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.5, 0.7), "eps": 0.01, "weight_decay": 0.3}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.3, "decoupled_weight_decay": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.1, "weight_decay": 0.3}),
]
every_setting = pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)


def start(lib, name, settings):
    """Two groups that mix dtypes and include a scalar, an empty tensor and a transposed one."""
    data = [normal(3, 4), normal(5).astype("float32"), np.array(2.0), normal(0), normal(2, 3)]
    tensors = [lib.tensor(values) for values in data]
    params = [lib.nn.Parameter(t) for t in (*tensors[:-1], tensors[-1].T)]
    groups = [{"params": params[:2]}, {"params": params[2:], "lr": 0.05}]
    return params, getattr(lib.optim, name)(groups, **settings)


def train(lib, params, optimizer, steps):
    for step in steps:
        optimizer.zero_grad()
        for i, param in enumerate(params):
            if (step + i) % 3:  # each parameter sits some steps out
                grad = lib.tensor(normal(*param.shape[::-1], seed=step), dtype=param.dtype)
                param.grad = grad.T if grad.ndim == 2 else grad
        optimizer.step()


def assert_all_close(ours, theirs):
    for mine, expected in zip(ours, theirs, strict=True):
        assert_close(mine, expected)


def sloped(*grad):
    param = nn.Parameter(pn.zeros(len(grad)))
    param.grad = pn.tensor(grad)
    return param


@every_setting
def test_steps_and_state_match_pytorch(torch, name, settings):
    (ours, optimizer), (theirs, oracle) = start(pn, name, settings), start(torch, name, settings)
    train(pn, ours, optimizer, range(7))
    train(torch, theirs, oracle, range(7))
    assert_all_close(ours, theirs)

    saved, expected = optimizer.state_dict(), oracle.state_dict()
    for group, expected_group in zip(saved["param_groups"], expected["param_groups"], strict=True):
        assert group == {key: expected_group[key] for key in group}
    for number, state in expected["state"].items():
        for key, value in state.items():
            assert_close(saved["state"][number][key], value.numpy())


@every_setting
@pytest.mark.parametrize("direction", ["from pytorch", "to pytorch"])
def test_a_run_can_change_engine_halfway(torch, name, settings, direction):
    first, second = (torch, pn) if direction == "from pytorch" else (pn, torch)
    (old, stopped), (new, resumed) = start(first, name, settings), start(second, name, {"lr": 9})
    train(first, old, stopped, range(3))
    for source, param in zip(old, new, strict=True):
        param.data.copy_(second.tensor(source.detach().numpy()))
    saved = stopped.state_dict()
    if second is torch:
        for state in saved["state"].values():
            state.update({k: torch.tensor(v.numpy()) for k, v in state.items()})
    resumed.load_state_dict(saved)
    train(first, old, stopped, range(3, 6))
    train(second, new, resumed, range(3, 6))
    assert_all_close(*((new, old) if second is pn else (old, new)))


@every_setting
def test_a_saved_run_resumes_on_the_same_bits(name, settings, tmp_path):
    (old, stopped), (new, resumed) = start(pn, name, settings), start(pn, name, {"lr": 9})
    train(pn, old, stopped, range(3))
    pn.save({"params": old, "optimizer": stopped.state_dict()}, tmp_path / "run")
    saved = pn.load(tmp_path / "run")
    for source, param in zip(saved["params"], new, strict=True):
        param.data.copy_(source.detach())
    resumed.load_state_dict(saved["optimizer"])
    train(pn, old, stopped, range(3, 6))
    train(pn, new, resumed, range(3, 6))
    assert [p.tolist() for p in new] == [p.tolist() for p in old]


def test_a_loaded_state_is_a_copy():
    first, second = optim.Adam([sloped(1.0)]), optim.Adam([sloped(1.0)])
    first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    assert [o.state_dict()["state"][0]["step"].item() for o in (first, second)] == [1, 2]


def test_adamw_stays_adamw_with_adams_state():
    optimizer = optim.AdamW([sloped(1.0)])
    optimizer.load_state_dict(optim.Adam([sloped(1.0)]).state_dict())
    assert optimizer.param_groups[0]["decoupled_weight_decay"]


def test_a_count_set_by_hand_as_a_float_is_converted():
    param = sloped(1.0)
    optimizer = optim.Adam([param])
    optimizer.step()
    optimizer.state[param]["step"] = pn.tensor(7.0)
    optimizer.step()
    assert optimizer.state[param]["step"].item() == 8


def test_read_only_memory_is_never_written(cpu_only):
    frozen = np.ones(2, np.float32)
    frozen.flags.writeable = False
    param = nn.Parameter(pn.from_numpy(frozen))
    param.grad = pn.ones(2)
    param.grad.data = pn.from_numpy(frozen)  # assigning to grad itself would copy it
    with pytest.raises(RuntimeError, match="read-only"):
        nn.utils.clip_grad_norm_(param, 0.1)
    with pytest.raises(RuntimeError, match="read-only"):
        optim.SGD([param]).step()
    assert frozen.tolist() == [1, 1]


def test_momentum_switched_on_later_starts_from_the_gradient(torch):
    runs = []
    for lib in (pn, torch):
        params, optimizer = start(lib, "SGD", {"lr": 0.1, "dampening": 0.5})
        for momentum in (0, 0.9, 0, 0.5):
            optimizer.param_groups[0]["momentum"] = momentum
            train(lib, params, optimizer, range(3))
        runs.append(params)
    assert_all_close(*runs)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e6])
def test_adams_first_step_has_the_size_of_the_rate(scale):
    param = sloped(scale, -scale)
    optim.Adam([param], lr=0.1).step()
    assert_close(param, [-0.1, 0.1])


def test_a_parameter_listed_twice_is_stepped_once():
    param = sloped(1.0)
    optim.SGD([param, param], lr=0.5).step()
    assert param.tolist() == [-0.5]


def test_a_strided_parameter_is_stepped_in_its_own_memory():
    storage = pn.zeros(4)
    param = nn.Parameter(storage[::2])
    param.grad = pn.ones(1).expand(2)
    optim.SGD([param], lr=1).step()
    assert storage.tolist() == [-1, 0, -1, 0]


@pytest.mark.parametrize(("name", "kernel"), [("SGD", "sgd_step"), ("AdamW", "adam_step")])
def test_a_step_is_one_repeatable_kernel_call_for_each_group(name, kernel):
    def build():
        params = [sloped(1.0), sloped(2.0, -3.0), sloped(4.0)]
        groups = [{"params": params[:2]}, {"params": params[2]}]
        extra = {"momentum": 0.9} if name == "SGD" else {}
        return params, getattr(optim, name)(groups, lr=0.1, **extra)

    (replayed, recorded), (expected, eager) = build(), build()
    with observing(log := Log()):
        recorded.step()
    assert (log.kernels, log.host) == ([kernel] * 2, [])

    eager.step()
    recorded.param_groups[0]["lr"] = eager.param_groups[0]["lr"] = 0.5
    eager.step()
    for array, values in log.live:
        backend = replayed[0]._backend
        backend.kernels.copy(backend.live(values, array.dtype), array)
    for call, args in log.calls:
        call(*args)
    assert [p.tolist() for p in replayed] == [p.tolist() for p in expected]


def test_a_step_between_forward_and_backward_is_noticed():
    param = sloped(1.0)
    loss = (param * param).sum()
    optim.SGD([param]).step()
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


@pytest.mark.parametrize(("name", "settings"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_state_follows_a_model_that_moves(name, settings, backend):
    stayed = nn.Linear(3, 2, backend="python")
    moved = copy.deepcopy(stayed)
    for model in (stayed, moved):
        optimizer = getattr(optim, name)(model.parameters(), lr=0.1, **settings)
        for step in range(4):
            optimizer.zero_grad()
            model(pn.ones(3).to(model.weight)).pow(2).sum().backward()
            if model is moved and step == 2:
                model.to(backend, pn.float64)
            optimizer.step()
    assert_close(moved.weight.float(), stayed.weight)
    assert {value.backend for value in optimizer.state[moved.weight].values()} == {backend}


def test_closure_zero_grad_and_added_groups():
    a, b = sloped(0.0), sloped(0.0)
    optimizer = optim.SGD([("a", a)], lr=0.25)
    optimizer.add_param_group({"params": [("b", b)], "lr": 0.5})

    def closure():
        optimizer.zero_grad(set_to_none=False)
        loss = ((a - 1) ** 2 + (b - 1) ** 2).sum()
        loss.backward()
        return loss

    with pn.no_grad():
        assert [optimizer.step(closure).item() for _ in range(2)] == [2, 0.25]
    assert (a.item(), b.item()) == (0.75, 1)
    assert [group["param_names"] for group in optimizer.param_groups] == [["a"], ["b"]]
    assert "Parameter Group 1\n    dampening: 0\n    lr: 0.5" in repr(optimizer)


def test_an_optimiser_of_ones_own():
    class Adagrad(optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        @pn.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    self.state[p]["sum"] = self.state[p].get("sum", 0) + p.grad**2
                    p -= group["lr"] * p.grad / self.state[p]["sum"].sqrt()

    param = sloped(3.0)
    first, second = Adagrad([param], 1.0), Adagrad([param], 5.0)
    first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    assert_close(param, [-1 - 0.5**0.5])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: optim.Adam([sloped(1.0), sloped(1.0)], lr=5), r"\[2\].*\[1\]"),
        (lambda: optim.Adam([sloped(1.0, 1.0)], lr=5), r"\(1,\).*exp_avg.*\(2,\)"),
        (lambda: optim.SGD([sloped(1.0)], lr=5, momentum=0.9), "another optimiser"),
        (lambda: optim.SGD([sloped(1.0)], lr=5), "another optimiser"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(other, message):
    optimizer, source = optim.Adam([sloped(1.0)]), other()
    source.step()
    before = optimizer.state_dict()
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(source.state_dict())
    assert optimizer.state_dict() == before


def test_a_parameter_that_changed_shape_never_reaches_the_kernel():
    param = sloped(1.0)
    optimizer = optim.Adam([param])
    optimizer.step()
    param.grad = None
    param.data = pn.zeros(1000)
    param.grad = pn.ones(1000)
    with pytest.raises(ValueError, match=r"\(1000,\).*\(1,\)"):
        optimizer.step()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda p: optim.SGD([]), ValueError, "empty"),
        (lambda p: optim.SGD(p), TypeError, r"model.parameters\(\)"),
        (lambda p: optim.SGD(nn.Linear(1, 1)), TypeError, r"model.parameters\(\)"),
        (lambda p: optim.SGD({p}), TypeError, "order"),
        (lambda p: optim.SGD([1.0]), TypeError, "only optimise tensors"),
        (lambda p: optim.SGD([p * 2]), ValueError, "not a leaf"),
        (lambda p: optim.SGD([{"lr": 1}]), TypeError, '"params"'),
        (lambda p: optim.SGD([{"params": p}, {"params": p}]), ValueError, "more than one"),
        (lambda p: optim.SGD([p], lr=-1), ValueError, "lr must be"),
        (lambda p: optim.SGD([p], lr="1e-3"), ValueError, "lr must be"),
        (lambda p: optim.SGD([{"params": p, "lr": float("nan")}]), ValueError, "lr must be"),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "nesterov"),
        (lambda p: optim.SGD([p], maximize=True), TypeError, "maximize"),
        (lambda p: optim.SGD([{"params": p, "maximize": True}]), ValueError, "maximize"),
        (lambda p: optim.Adam([p], betas=(0.9, 1.0)), ValueError, "betas"),
        (lambda p: optim.AdamW([p], amsgrad=True), ValueError, "amsgrad"),
        (lambda p: optim.Adam([p]).load_state_dict({"weight": p}), ValueError, "param_groups"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(sloped(1.0))


def test_setstate_override_upgrades_an_older_state(torch):
    def load_older_state(lib):
        class Upgraded(lib.optim.Optimizer):
            def __setstate__(self, state):
                super().__setstate__(state)
                for group in self.param_groups:
                    group.setdefault("decay", 0.0)

        params = [lib.nn.Parameter(lib.ones(1))]
        optimizer = Upgraded(params, {"lr": 1.0, "decay": 0.5})
        optimizer.load_state_dict(lib.optim.Optimizer(params, {"lr": 0.1}).state_dict())
        return copy.deepcopy(optimizer).state_dict()["param_groups"]

    assert load_older_state(pn) == load_older_state(torch)
