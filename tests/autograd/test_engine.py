"""The graph and the backward pass."""

import asyncio
import gc
import sys
import threading
import tracemalloc

import pytest

import pyneuro as pn
from pyneuro.autograd import Function, grad, gradcheck, ops


def leaf(*values):
    return pn.tensor(values, dtype=pn.float64, requires_grad=True)


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


def test_gradients_add(backend):
    x = leaf(1, 2, 3)
    x[[0, 0, 2]].sum().backward()
    assert x.grad.tolist() == [2, 0, 1]
    (x * x + x).sum().backward()
    assert x.grad.tolist() == [5, 5, 8]


def test_repeated_tokens_and_tied_weights_add(backend):
    table = pn.tensor([[1.0], [2.0]], requires_grad=True)
    ops.linear(ops.embedding(pn.tensor([0, 0]), table), table).sum().backward()
    assert table.grad.tolist() == [[8], [2]]  # of 2 w₀ (w₀ + w₁)


def test_a_leaf_owns_its_gradient(backend):
    a, b, seed = leaf(1, 2), leaf(3, 4), pn.ones(2, dtype=pn.float64)
    (a + b).sum().backward()
    a.grad.mul_(5)
    assert b.grad.tolist() == [1, 1]
    a.grad = None
    a.backward(seed)
    a.grad.zero_()
    assert seed.tolist() == [1, 1]


def test_a_gradient_is_contiguous(backend):
    w = pn.ones(2, 3, requires_grad=True)
    (pn.ones(4, 3) @ w.T).sum().backward()
    assert w.grad.is_contiguous()
    w.grad = pn.ones(3, 2).T
    assert w.grad.is_contiguous()


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y.add_(1),
        lambda y: y[:1].zero_(),
        lambda y: y.data.mul_(2),
        lambda y: y.detach().__setitem__([0], 1.0),
    ],
)
def test_changing_a_saved_tensor_is_an_error(change, backend):
    y = leaf(1, 2) + 1
    loss = y.sin().sum()
    change(y)
    with pytest.raises(RuntimeError, match=r"gradient of sin .* modified"):
        loss.backward()


def test_a_tensor_that_was_not_needed_may_change(backend):
    x = leaf(1, 2)
    y = x + 1
    loss = (y * pn.tensor([3.0, 4.0])).sum()
    y.zero_()
    loss.backward()
    assert x.grad.tolist() == [3, 4]


def test_a_chain_of_100_000_operations(backend, no_cycle_collector):
    x = y = leaf(1)
    for _ in range(100_000):
        y = -y
    y.backward()
    del y
    assert x.grad.tolist() == [1]


def test_memory_is_flat_over_10_000_steps(backend, no_cycle_collector):
    w, x = pn.ones(1, 1, requires_grad=True), pn.ones(1, 1)
    blocks = []
    for step in range(10_000):
        hidden = ops.linear(x, w).tanh() * 2
        hidden[0] += 1
        hidden.exp().backward()
        with pn.no_grad():
            w -= 0.001 * w.grad
        w.grad = None
        if step in (1_000, 9_999):
            blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 1_000  # one object leaked in each step would make 9,000


def test_backward_frees_saved_arrays(backend):
    x = pn.ones(20_000, requires_grad=True)
    tracemalloc.start()
    loss = x.exp().sin().sum()
    loss.backward()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.5 * x.numel() * x.element_size()  # the gradient alone


def test_a_second_backward_needs_retain_graph(backend):
    x = leaf(1)
    y = x * 2
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.tolist() == [4]
    with pytest.raises(RuntimeError, match=r"second time.*freed"):
        y.backward()


def test_a_view_of_a_parameter_serves_many_passes(backend):
    x = leaf(1, 2)
    column = x.view(2, 1)
    for _ in range(2):
        (column * 3).sum().backward()
    assert x.grad.tolist() == [6, 6]


def test_corners_and_ties(backend):
    for function in (lambda x: x**0, pn.abs, pn.relu):
        x = leaf(0)
        function(x).backward()
        assert x.grad.tolist() == [0]
    x = leaf(3, 1, 3)
    x.max().backward()
    assert x.grad.tolist() == [0.5, 0, 0.5]


def test_retain_grad_and_hooks(backend):
    x, seen = leaf(1, 2), []
    y = x * 3
    y.retain_grad()
    y.register_hook(lambda g: g * 2)
    handle = x.register_hook(lambda g: seen.append(g.tolist()))
    (y.sum() + x.sum()).backward(retain_graph=True)
    assert (y.grad.tolist(), seen) == ([2, 2], [[7, 7]])
    handle.remove()
    y.sum().backward()
    assert (x.grad.tolist(), len(seen)) == ([13, 13], 1)


def test_a_retained_gradient_is_for_the_latest_values(backend):
    y = leaf(1) + 1
    y.retain_grad()
    y.mul_(5)
    y.backward()
    assert y.grad.tolist() == [1]


def test_grad_touches_only_what_it_is_asked_about(backend):
    x, unused = leaf(2), leaf(0)
    y = x * x
    by_y, nothing = grad(y * y, [y, unused], allow_unused=True)
    assert (by_y.tolist(), nothing, x.grad) == ([8], None, None)
    (y + unused).backward(inputs=[x])  # the first call has not freed y's node
    assert (x.grad.tolist(), unused.grad) == ([4], None)
    with pytest.raises(RuntimeError, match="allow_unused"):
        grad(x * 2, unused)


def test_grad_modes(backend):
    x = leaf(1)

    @pn.no_grad
    def steps():
        yield (x * 2).requires_grad
        yield pn.enable_grad()(lambda: x * 2)().requires_grad

    assert [(inside, pn.is_grad_enabled()) for inside in steps()] == [(False, True), (True, True)]
    for mode in (pn.no_grad, pn.inference_mode, lambda: pn.set_grad_enabled(False)):
        with mode():
            assert not (x * 2).requires_grad
        assert not mode()(lambda: x * 2)().requires_grad
        assert pn.is_grad_enabled()


def test_grad_mode_belongs_to_one_thread_or_task():
    seen = []
    with pn.no_grad():
        thread = threading.Thread(target=lambda: seen.append(pn.is_grad_enabled()))
        thread.start()
        thread.join()

    async def look():
        await asyncio.sleep(0)
        return pn.is_grad_enabled()

    async def both():
        return await asyncio.gather(pn.no_grad()(look)(), look())

    assert seen + asyncio.run(both()) == [True, False, True]


class ScaledProduct(Function):
    """Several outputs, one of them without a gradient, and an input that is not a tensor."""

    @staticmethod
    def forward(ctx, a, b, scale):
        ctx.save_for_backward(a, b)
        ctx.scale = scale
        signs = a.sign()
        ctx.mark_non_differentiable(signs)
        return a * b * scale, a + 1, signs

    @staticmethod
    def backward(ctx, grad_product, grad_shifted, _):
        a, b = ctx.saved_tensors
        grad_product *= ctx.scale
        grad_b = grad_product * a if ctx.needs_input_grad[1] else None
        return grad_product * b + grad_shifted, grad_b, None


class Reverse(Function):
    """The identity, with a gradient that is deliberately not its derivative."""

    @staticmethod
    def forward(x):
        return x

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.factor = -1

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.factor


def test_user_defined_function(backend):
    a, b = leaf(1, -2), leaf(3)
    assert gradcheck(ScaledProduct.apply, (a, b, 2.0))
    product, _, signs = ScaledProduct.apply(a, b.detach(), 2.0)
    assert not signs.requires_grad
    product.sum().backward(retain_graph=True)
    assert (a.grad.tolist(), b.grad) == ([6, 6], None)
    b.data.zero_()
    with pytest.raises(RuntimeError, match=r"ScaledProduct.*modified"):
        product.sum().backward()


def test_a_function_must_return_a_gradient_for_each_input(backend):
    class Forgetful(Function):
        forward = staticmethod(lambda ctx, a, b: a + b)
        backward = staticmethod(lambda ctx, grad: grad)

    with pytest.raises(RuntimeError, match=r"Forgetful.backward returned 1 .* took 2"):
        Forgetful.apply(leaf(1), leaf(2)).backward()


def test_gradcheck_finds_wrong_and_nan_gradients(backend):
    x = leaf(1, 2)
    with pytest.raises(pn.autograd.GradcheckError, match=r"is -1 by backpropagation, but 1 "):
        gradcheck(Reverse.apply, x)
    assert (x.tolist(), x.is_leaf) == ([1, 2], True)
    assert not gradcheck(lambda x: (-x).sqrt(), x, raise_exception=False)


@pytest.mark.parametrize("use_backward", [False, True])
@pytest.mark.parametrize("retained", ["", "y", "side"])
@pytest.mark.parametrize("inputs", ["x", "y", "y x", "x side", "w"])
def test_hooks_and_retained_gradients_with_inputs_match_pytorch(
    torch, inputs, retained, use_backward
):
    def differentiate(lib):
        x, w = lib.ones(1, requires_grad=True), lib.ones(1, requires_grad=True)
        tensors = {"x": x, "w": w, "y": x * 2, "side": w * 5}
        calls = []
        for name, tensor in tensors.items():
            tensor.register_hook(lambda grad, name=name: (calls.append(name), grad * 10)[1])
        if retained:
            tensors[retained].retain_grad()
        loss = (tensors["y"] * 3 + tensors["side"]).sum()
        selected = [tensors[name] for name in inputs.split()]
        if use_backward:
            loss.backward(inputs=selected)
            results = [tensor.grad for tensor in selected]
        else:
            results = list(lib.autograd.grad(loss, selected))
        results += [x.grad, w.grad, tensors[retained or "x"].grad]
        return [None if grad is None else grad.item() for grad in results], sorted(calls)

    assert differentiate(pn) == differentiate(torch)
