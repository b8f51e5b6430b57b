"""The VQ-VAE, the GPT and its two masks."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.dance import DanceGPT, MotionVQVAE, block_mask
from pyneuro.dance.settings import default_settings
from pyneuro.dance.vqvae import motion_loss

both_masks = pytest.mark.parametrize("form", ["ordered", "full"])


def model_and_streams(form):
    pn.manual_seed(0)
    gpt = DanceGPT(3, codes=5, context=4, layers=2, heads=2, width=4, mask=form)
    for parameter in gpt.parameters():
        pn.nn.init.normal_(parameter)
    return gpt, [pn.randn(1, 4, 3), pn.randint(5, (1, 4)), pn.randint(5, (1, 4))]


def logits(gpt, streams):
    """(half, step, code)."""
    with pn.no_grad():
        return np.array(pn.cat(gpt(*streams)).tolist())


def changed(streams, stream, step):
    streams = [each.clone() for each in streams]
    streams[stream][0, step] = (streams[stream][0, step] + 1) % 5
    return streams


@pytest.mark.parametrize(
    ("form", "blocks", "pairs"), [("ordered", np.tri(3), 2610), ("full", np.ones((3, 3)), 3915)]
)
def test_a_mask_is_blocks_of_triangles(form, blocks, pairs, backend):
    mask = np.array(block_mask(29, form).tolist())
    assert mask.sum() == pairs
    assert np.array_equal(mask, np.kron(blocks, np.tri(29)))


def test_the_default_mask_is_the_ordered_one():
    assert block_mask(29).sum().item() == 2610
    assert default_settings("laptop", 1000).architecture.mask == "ordered"
    with pytest.raises(ValueError, match="the masks are ordered and full"):
        block_mask(29, "causal")


@both_masks
@pytest.mark.parametrize("stream", range(3))
def test_changing_the_future_never_changes_the_past(form, stream, backend):
    gpt, streams = model_and_streams(form)
    before = logits(gpt, streams)
    for step in range(1, 4):
        after = logits(gpt, changed(streams, stream, step))
        assert np.array_equal(after[:, :step], before[:, :step])
        assert np.abs(after[:, step] - before[:, step]).max() > 0


@both_masks
def test_only_the_full_mask_shows_the_legs_to_the_arms(form, backend):
    gpt, streams = model_and_streams(form)
    before, after = logits(gpt, streams), logits(gpt, changed(streams, 2, 0))
    assert np.array_equal(before[0], after[0]) == (form == "ordered")


@both_masks
def test_a_short_input_gives_the_start_of_a_long_ones_answer(form, backend):
    gpt, streams = model_and_streams(form)
    short = logits(gpt, [stream[:, :2] for stream in streams])
    np.testing.assert_allclose(short, logits(gpt, streams)[:, :2], atol=1e-4, equal_nan=False)


@both_masks
def test_attention_falls_on_the_allowed_pairs_alone(form, backend):
    gpt, streams = model_and_streams(form)
    weights = np.array(pn.cat(gpt.attention(*streams)).tolist())
    assert weights.shape == (2, 2, 12, 12)
    assert np.array_equal(weights.max(axis=(0, 1)) > 0, block_mask(4, form).tolist())
    np.testing.assert_allclose(weights.sum(axis=-1), 1, atol=1e-5)


def test_streams_of_unequal_length_are_refused():
    gpt, (music, upper, lower) = model_and_streams("full")
    with pytest.raises(ValueError, match=r"got music \(1, 3, 3\), upper \(1, 4\)"):
        gpt(music[:, :3], upper, lower)


def test_eight_frames_make_one_code_and_the_gradient_reaches_the_encoder(backend):
    pn.manual_seed(0)
    vqvae, rows = MotionVQVAE(3, codes=4, width=6).eval(), pn.randn(2, 24, 3)
    rebuilt, _ = vqvae(rows)
    codes = vqvae.encode(rows)
    assert (codes.shape, rebuilt.shape) == ((2, 3), (2, 24, 3))
    assert pn.allclose(vqvae.decode(codes), rebuilt, atol=1e-6)
    motion_loss(rebuilt, rows).backward()
    assert vqvae.encoder[0].weight.grad.abs().max().item() > 0


def test_the_loss_adds_position_velocity_and_acceleration(backend):
    error = pn.tensor([0.0, 1.0, 4.0, 3.0]).view(1, 4, 1)  # then (1, 3, −1), then (2, −4)
    assert motion_loss(error + 7, pn.full((1, 4, 1), 7.0)).item() == pytest.approx(2 + 5 / 3 + 3)


def test_the_papers_preset_has_the_papers_sizes():
    sizes = default_settings("paper", 10**6).architecture
    assert (sizes.codes, sizes.context) == (512, 29)
    assert (sizes.layers, sizes.heads, sizes.width) == (12, 12, 768)
