"""Views and in-place writes together: random programs, and the rules about what may be written."""

import random

import numpy as np
import pytest

import pyneuro as pn


def random_view(x, rng):
    if x.ndim == 0:
        return x[None]
    axis = rng.randrange(x.ndim)
    start = rng.randrange(x.shape[axis])
    return rng.choice(
        [
            lambda: x.transpose(0, axis),
            lambda: x.select(axis, start),
            lambda: x.narrow(axis, start, x.shape[axis] - start),
            lambda: x[::2],
            lambda: x.unsqueeze(axis),
            lambda: x.view(-1) if x.is_contiguous() else x[...],
        ]
    )()


def random_write(library, x, leaf, rng):
    _ = x.grad_fn  # until asked for this, PyTorch mistakes a view of a changed base for a leaf
    source = (leaf[: x.numel()] * rng.uniform(0.5, 1)).view(x.shape)
    mask = library.arange(x.numel()).view(x.shape) % 3 == 0
    rng.choice(
        [
            lambda: x.add_(source),
            lambda: x.sub_(x.sum() * 0.1),
            lambda: x.mul_(source),
            lambda: x.mul_(0.5),
            lambda: x.copy_(source),
            lambda: x.zero_(),
            lambda: x.masked_fill_(mask, 2),
            lambda: x.__setitem__(mask, source[mask]),
            lambda: x[None].__setitem__([0], source),
        ]
    )()


def run_program(library, seed):
    rng = random.Random(seed)
    leaf = library.tensor(np.random.default_rng(seed).normal(size=24), requires_grad=True)
    pool = [leaf.view(2, 3, 4) * 1, library.ones(4, 5, dtype=library.float64)]
    for _ in range(16):
        x = rng.choice(pool)
        if rng.random() < 0.55:
            pool.append(random_view(x, rng))
        else:
            random_write(library, x, leaf, rng)
        if rng.random() < 0.1:
            pool.append(x + 1)
    sum(x.sin().sum() + x.expand(2, *x.shape).mean() for x in pool).backward()
    return [x.detach().numpy() for x in (*pool, leaf.grad)]


@pytest.mark.parametrize("seed", range(100))
def test_random_programs_match_pytorch(seed, backend, torch):
    for ours, theirs in zip(run_program(pn, seed), run_program(torch, seed), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9, equal_nan=False, strict=True)


def test_views_that_were_made_before_a_write_follow_it(backend):
    x, base = pn.tensor([1.0, 2.0], requires_grad=True), pn.zeros(2, 2)
    repeated, (_, part) = base[1].expand(3, 2), base.unbind(1)
    base[1] = x * x
    (repeated.sum() + part.sum()).backward()
    assert x.grad.tolist() == [6, 16]


def test_writes_into_a_base_that_is_stored_backwards_with_gaps(backend):
    x = pn.tensor([1.0, 2.0], requires_grad=True)
    base = pn.from_numpy(np.zeros(8, np.float32)[::-2])
    base[1:3] += x
    (base * pn.arange(4)).sum().backward()
    assert (base.tolist(), x.grad.tolist()) == ([0, 1, 2, 0], [1, 2])


def test_overlapping_operands_are_read_before_they_are_written(backend):
    x = pn.arange(4.0)
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2]
    x[[3, 2, 1, 0]] = x
    assert x.tolist() == [2, 1, 0, 0]
    square = pn.arange(4.0).view(2, 2)
    square += square.T
    assert square.tolist() == [[0, 3], [3, 6]]
    ids = pn.tensor([1, 2, 0])
    ids[ids] = pn.tensor([7, 8, 9])
    assert ids.tolist() == [9, 7, 8]


def test_squaring_in_place(backend):
    x = pn.tensor([3.0], requires_grad=True)
    y = x * 1
    y *= y
    y.backward()
    assert x.grad.tolist() == [6]


def test_a_view_can_be_a_leaf(backend):
    x = pn.arange(4.0).view(2, 2).requires_grad_()
    x[1].sum().backward()
    assert x.is_leaf
    assert x.grad.tolist() == [[0, 0], [1, 1]]


def test_leaves_change_only_with_recording_off(backend):
    w = pn.ones(2, requires_grad=True)
    for write in (lambda: w.add_(1), lambda: w[0].zero_(), lambda: w.__setitem__([0], 1.0)):
        with pytest.raises(RuntimeError, match=r"leaf.*no_grad"):
            write()
    with pn.no_grad():
        w -= 0.25
        w[0] = 5
    w.data *= 2
    assert (w.tolist(), w.is_leaf, w.requires_grad) == ([10, 1.5], True, True)


def test_a_view_made_with_recording_off_cannot_carry_a_gradient(backend):
    with pn.no_grad():
        view = pn.zeros(3)[:2]
    with pytest.raises(RuntimeError, match="made inside no_grad"):
        view += pn.ones(2, requires_grad=True)


def test_expanded_and_read_only_tensors_refuse_writes(backend):
    with pytest.raises(RuntimeError, match="expanded"):
        pn.zeros(1).expand(3).add_(1)
    with pytest.raises(RuntimeError, match="read-only"):
        pn.from_numpy(np.frombuffer(bytes(8), np.float32), device="cpu").zero_()


def test_attention_merges_heads_without_a_copy(backend):
    q = pn.randn(2, 5, 3, 4).transpose(1, 2)
    out = pn.autograd.ops.scaled_dot_product_attention(q, q, q)
    assert out.transpose(1, 2).is_contiguous()


def test_unfold_shares_memory_and_refuses_a_write_to_overlapping_windows(backend):
    x = pn.arange(5.0)
    overlapping = x.unfold(0, 3, 2)
    x.unfold(0, 2, 3).neg_()
    assert x.tolist() == [0, -1, 2, -3, -4]
    assert overlapping.tolist() == [[0, -1, 2], [2, -3, -4]]
    with pytest.raises(RuntimeError, match="expanded or unfolded"):
        overlapping.add_(1)


def test_gradients_follow_a_write_through_unfold(backend):
    leaf = pn.ones(5, requires_grad=True)
    x = leaf.clone()
    overlapping = x.unfold(0, 3, 2)
    x.unfold(0, 2, 3).mul_(3)
    x.sum().backward()
    assert leaf.grad.tolist() == [3, 3, 1, 3, 3]
    with pytest.raises(RuntimeError, match="call unfold\\(\\) after the write"):
        overlapping.sum().backward()


def test_a_recorded_write_into_part_of_detached_overlapping_windows_is_refused(backend):
    windows = pn.zeros(5).unfold(0, 3, 2).detach()
    with pytest.raises(RuntimeError, match="part of an expanded or unfolded tensor"):
        windows[0].copy_(pn.ones(3, requires_grad=True))
