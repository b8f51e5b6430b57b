"""``set_float32_matmul_precision("medium")``: 16-bit factors on tensor cores."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.backends import Backend
from pyneuro.backends.cupy import half_precision, small_matmul
from pyneuro.nn import functional as F

SIGNIFICAND_BITS = {"bfloat16": 8, "float16": 11}


@pytest.fixture(params=SIGNIFICAND_BITS)
def half(request, cuda, monkeypatch):
    """The 16-bit dtype that products of every size use during the test."""
    if cuda.device.name == "host harness":
        monkeypatch.setitem(cuda.device.cupy.properties, "major", 8)
    elif request.param == "bfloat16" and not cuda.device.has_bfloat16:
        pytest.skip("needs a GPU with bfloat16")
    monkeypatch.setattr(cuda.device, "has_bfloat16", request.param == "bfloat16")
    monkeypatch.setattr(half_precision, "MIN_MULTIPLICATIONS", 0)
    monkeypatch.setattr(half_precision, "MIN_DIMENSION", 0)
    monkeypatch.setattr(small_matmul, "MAX_MULTIPLICATIONS_PER_MULTIPROCESSOR", 0)
    monkeypatch.setattr(Backend, "matmul_precision", "medium")
    for kernel in vars(cuda.kernels).values():
        monkeypatch.setattr(kernel, "_plans", {})
    return request.param


def round_significand(x, bits):
    fraction, exponent = np.frexp(x.numpy().astype(float))
    return np.ldexp(np.rint(fraction * 2**bits), exponent - bits)


def get_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("scale", [1, 2**-60, 2**40])
def test_factors_are_rounded_and_sums_are_not(half, scale):
    pairs = [
        (pn.randn(40, 24), pn.randn(24, 16)),
        (pn.randn(37, 21).T, pn.randn(13, 37).T),
        (pn.randn(3, 9, 30)[..., 1:18], pn.randn(17, 5)),
        (pn.randn(2, 3, 9, 16), pn.randn(3, 11, 16).mT),
    ]
    for a, b in pairs:
        a *= scale
        expected = np.matmul(*(round_significand(x, SIGNIFICAND_BITS[half]) for x in (a, b)))
        assert get_relative_error((a @ b).numpy(), expected) < 1e-6


def test_infinity_and_nan_reach_only_their_own_rows(half):
    a = pn.tensor([[pn.inf, 1], [pn.nan, 1], [3e-20, 0], [0, 0]])
    actual = (a @ pn.ones(2, 2))[:, 0].tolist()
    assert actual[:2] + actual[3:] == pytest.approx([pn.inf, pn.nan, 0], nan_ok=True)
    assert actual[2] == pytest.approx(3e-20, abs=2**-30)


def test_float64_keeps_its_precision(half):
    a = pn.full((8, 8), 1 + 2**-40, dtype=pn.float64)
    assert pn.equal(a @ pn.eye(8, dtype=pn.float64), a)


def test_a_layers_gradients_have_the_same_bits_when_captured(half, runs):
    layer, x = nn.Linear(20, 12), pn.randn(33, 20)

    def compute_gradients(x):
        x = x.detach().requires_grad_()
        return pn.autograd.grad(layer(x).square().mean() * 1e-9, [x, layer.weight])

    expected, captured = compute_gradients(x), pn.capture(compute_gradients)
    for _ in range(2):
        assert all(map(pn.equal, captured(x), expected, strict=True))
    assert len(runs) == 1
    pn.set_float32_matmul_precision("highest")
    for actual, exact in zip(expected, captured(x), strict=True):
        error = get_relative_error(actual.numpy(), exact.numpy())
        assert 1e-5 < error < 2 ** (1 - SIGNIFICAND_BITS[half])


@pytest.mark.usefixtures("fast_backend")
@pytest.mark.parametrize("half", ["bfloat16"], indirect=True)
@pytest.mark.parametrize(
    ("query_count", "key_count", "depth", "options"),
    [(130, 130, 64, {"is_causal": True}), (65, 70, 70, {"dropout_p": 0.2})],
)
def test_attention_on_tensor_cores(cuda, half, query_count, key_count, depth, options):
    results = []
    for backend in ("cupy", "cython"):
        with pn.use_backend(backend):
            pn.manual_seed(0)
            q, k, v = inputs = [
                pn.randn(1, cuda.device.multiprocessors, count, depth, requires_grad=True)
                for count in (query_count, key_count, key_count)
            ]
            output = F.scaled_dot_product_attention(q, k, v, **options)
            gradients = pn.autograd.grad(output, inputs, pn.randn_like(output))
            results.append([x.detach().numpy() for x in (output, *gradients)])
    for actual, expected in zip(*results, strict=True):
        assert 1e-4 < get_relative_error(actual, expected) < 2**-7


@pytest.mark.slow
def test_a_large_gpt_reaches_the_same_loss(gpu, real_data, monkeypatch):
    text = np.frombuffer((real_data / "text/shakespeare.txt").read_bytes(), np.uint8)
    windows = pn.tensor(text.astype(np.int64), backend=gpu)[: len(text) // 257 * 257].view(-1, 257)

    def train(precision):
        monkeypatch.setattr(Backend, "matmul_precision", precision)
        pn.manual_seed(0)
        model = pn.models.GPT(128, 256, 6, 6, 384)
        optimizer = pn.optim.AdamW(model.parameters(), lr=5e-4)

        @pn.capture
        def step(ids):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            return loss

        losses = [step(windows[pn.randint(len(windows), (64,))]) for _ in range(400)]
        return pn.stack(losses[-20:]).mean().item()

    with pn.use_backend(gpu):
        highest, medium = train("highest"), train("medium")
    print(f"The last 20 losses average {highest:.4f} at 'highest' and {medium:.4f} at 'medium'")
    assert highest < 2.2
    assert medium == pytest.approx(highest, rel=0.02)
