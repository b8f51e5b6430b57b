"""Greedy decoding, sampling and streaming."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.data import SubwordTokenizer
from pyneuro.models.decoding import continue_text, generate, generate_stream
from pyneuro.models.decoding.choice import nucleus
from tests.models.test_language_models import KINDS, logits_of, tiny
from tests.models.test_translators import SOURCE, scrambled, translator


class Dice(pn.nn.Module):
    """Gives the same probabilities whatever it has read."""

    def predict_next(self, ids, state):
        return pn.tensor([[0.1, 0.6, 0.3]] * ids.shape[0]).log(), None


def shares(**options):
    ids = pn.zeros(4000, 1, dtype=pn.int64)
    generator = pn.Generator().manual_seed(0)
    drawn = generate(Dice(), ids, max_new_tokens=1, do_sample=True, generator=generator, **options)
    return np.bincount(drawn.numpy()[:, 1], minlength=3) / 4000


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.1, 0.6, 0.3]),
        ({"temperature": 0.5}, [1 / 46, 36 / 46, 9 / 46]),
        ({"top_k": 2}, [0, 2 / 3, 1 / 3]),
        ({"top_k": 99}, [0.1, 0.6, 0.3]),
        ({"top_p": 0.7}, [0, 2 / 3, 1 / 3]),
        ({"top_p": 0.95}, [0.1, 0.6, 0.3]),
        ({"top_p": 0.001}, [0, 1, 0]),
        ({"top_p": 0}, [0, 1, 0]),
        ({"top_p": 0.65, "top_k": 2}, [0, 1, 0]),
        ({"top_p": 0.7, "temperature": 0.5}, [0, 1, 0]),
        ({"top_k": 1}, [0, 1, 0]),
        ({"temperature": 0}, [0, 1, 0]),
        ({"temperature": 1e-15}, [0, 1, 0]),
        ({"temperature": 1e-60}, [0, 1, 0]),
    ],
)
def test_draws_follow_the_distribution(backend, options, expected):
    found = shares(**options)
    assert found == pytest.approx(expected, abs=0.025)
    assert ((found == 0) == (np.array(expected) == 0)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_greedy_equals_rereading_the_text_at_every_token(backend, kind):
    model = tiny(kind)
    for parameter in model.parameters():
        pn.nn.init.normal_(parameter)  # so that the choice depends on what came before
    rows = [[1, 4], [6, 0]]
    result = generate(model, pn.tensor(rows), max_new_tokens=7)
    for row in rows:
        for _ in range(7):
            visible = row[-5:] if kind == "gpt" else row
            row.append(int(logits_of(model, [visible])[0, -1].argmax()))
    assert result.tolist() == rows


def test_the_stream_gives_the_same_tokens_and_leaves_the_caller_alone(backend):
    model, ids = tiny("gpt", dropout=0.5), pn.tensor([[1]])
    model.blocks[0].eval()
    pn.manual_seed(3)
    whole = generate(model, ids, do_sample=True)
    assert whole.shape == (1, 21)

    pn.manual_seed(3)
    streamed = [1]
    for column in generate_stream(model, ids, do_sample=True):
        assert pn.is_grad_enabled()
        assert model.training
        assert not model.blocks[0].training
        streamed.append(column.item())
    assert whole.tolist() == [streamed]


def test_a_prompt_longer_than_the_context_is_mentioned_and_kept():
    with pytest.warns(UserWarning, match="has 6 tokens.* only the last 5"):
        result = generate(tiny("gpt"), pn.tensor([[0, 1, 2, 3, 4, 5]]), max_new_tokens=1)
    assert result.tolist()[0][:6] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 0), {}, "at least one token"),
        ((3,), {}, r"\(3,\); give \(batch, time\)"),
        ((1, 1), {"max_new_tokens": -1}, "max_new_tokens is -1"),
        ((1, 1), {"do_sample": True, "temperature": -1}, "temperature is -1"),
        ((1, 1), {"do_sample": True, "temperature": float("nan")}, "temperature is nan"),
        ((1, 1), {"do_sample": True, "top_k": 0}, "top_k is 0"),
        ((1, 1), {"temperature": 0.5}, "add do_sample=True"),
        ((1, 1), {"top_p": 0.5}, "add do_sample=True"),
        ((1, 1), {"do_sample": True, "top_p": 1.5}, "top_p is 1.5"),
        ((1, 1), {"eos_token_id": [1, -1]}, "eos_token_id must be at least 0"),
        ((1, 2), {"attention_mask": [[1, 1]]}, "must be a tensor"),
    ],
)
@pytest.mark.parametrize("function", [generate, generate_stream])
def test_mistakes_are_explained_at_the_call(function, shape, options, message):
    with pytest.raises(ValueError, match=message):
        function(Dice(), pn.zeros(shape, dtype=pn.int64), **options)


class Plain(pn.nn.Module):
    """Maps ids to logits, and has none of the methods for decoding."""

    def __init__(self, model):
        super().__init__()
        self.model, self.context = model, model.context

    def forward(self, ids):
        return self.model(ids)


class Forgetful(Plain):
    """Carries a state, but cannot select its rows."""

    def predict_next(self, ids, state):
        return self.model.predict_next(ids, state)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("wrap", [lambda model: model, Plain, Forgetful])
@pytest.mark.parametrize("kind", KINDS)
def test_a_left_padded_batch_equals_each_prompt_alone(fast_backend, kind, wrap, beams):
    model, prompts = scrambled(tiny(kind)), [[4], [1, 0, 6, 3], [5, 2], [3]]
    options = {"max_new_tokens": 8, "num_beams": beams, "eos_token_id": 5, "pad_token_id": -1}
    ids = pn.tensor([[-1] * (4 - len(prompt)) + prompt for prompt in prompts])
    mask = pn.tensor([[0] * (4 - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    together = generate(wrap(model), ids, attention_mask=mask, **options)[:, 4:].tolist()
    for prompt, row in zip(prompts, together, strict=True):
        alone = generate(Plain(model), pn.tensor([prompt]), **options)[0, len(prompt) :].tolist()
        assert row == alone + [-1] * (len(row) - len(alone))


@pytest.mark.parametrize("mask", [[1, 1, 0], [1, 0, 1], [0, 0, 0]])
def test_padding_anywhere_but_the_left_is_refused(mask):
    with pytest.raises(ValueError, match="padding on their left"):
        generate(tiny("gpt"), pn.tensor([[1, 2, 3]]), attention_mask=pn.tensor([mask]))


def test_a_sources_padding_may_be_given_as_a_mask(backend):
    model, source = scrambled(translator("post-norm")), pn.tensor(SOURCE)
    options = {"max_new_tokens": 2, "num_beams": 2, "return_dict_in_generate": True}
    masked = generate(model, source + 5 * (source == 0), attention_mask=source != 0, **options)
    assert masked.trees == generate(model, source, **options).trees


class Countdown(pn.nn.Module):
    """Writes n − 1 after n, and notes how many rows it is given."""

    eos_token_id = 0

    def __init__(self):
        super().__init__()
        self.batches = []

    def forward(self, ids):
        self.batches.append(len(ids))
        return pn.eye(5)[ids - 1]


def test_a_row_that_has_ended_is_padded_and_costs_nothing(backend):
    model, ids = Countdown(), pn.tensor([[2], [4], [1]])
    expected = [[2, 1, 0, 9, 9], [4, 3, 2, 1, 0], [1, 0, 9, 9, 9]]
    assert generate(model, ids, pad_token_id=9).tolist() == expected
    assert model.batches == [3, 2, 1, 1]
    assert pn.cat([ids, *generate_stream(model, ids, pad_token_id=9)], 1).tolist() == expected
    assert generate(model, ids, max_new_tokens=2, eos_token_id=[]).tolist()[2] == [1, 0, 4]


@pytest.mark.parametrize("beams", [1, 2])
def test_no_new_tokens(beams):
    assert generate(Countdown(), pn.tensor([[3]]), max_new_tokens=0, num_beams=beams).tolist() == [
        [3]
    ]


def test_several_samples_of_each_prompt(backend):
    pn.manual_seed(0)
    rows = generate(Dice(), pn.tensor([[1], [2]]), do_sample=True, num_return_sequences=3).tolist()
    assert [row[0] for row in rows] == [1, 1, 1, 2, 2, 2]
    assert len(set(map(tuple, rows))) == 6


def test_each_token_is_read_once_within_the_context(backend):
    model, lengths = tiny("gpt"), []
    model.token_embedding.register_forward_pre_hook(lambda _, ids: lengths.append(ids[0].shape[1]))
    generate(model, pn.tensor([[1, 2, 3]]), max_new_tokens=5, num_beams=2)
    assert lengths == [3, 1, 1, 5, 5]


@pytest.mark.parametrize("top_p", [0.001, 0.3, 0.9, 0.999])
def test_the_nucleus_is_that_of_transformers(backend, torch, top_p):
    transformers = pytest.importorskip("transformers")
    logits = 2 * torch.randn(20, 50, generator=torch.Generator().manual_seed(0))
    logits = logits.sort(descending=True).values
    expected = transformers.TopPLogitsWarper(top_p)(None, logits).isfinite()
    assert (nucleus(pn.tensor(logits.numpy()).softmax(-1), top_p) > 0).tolist() == expected.tolist()


def test_a_character_of_several_tokens_is_streamed_whole():
    pytest.importorskip("tokenizers")
    tokenizer = SubwordTokenizer("plain text")
    cycle = tokenizer.encode("a猫")
    assert len(cycle) == 4
    model = pn.nn.Embedding.from_pretrained(pn.zeros(tokenizer.vocab_size, tokenizer.vocab_size))
    model.weight[cycle, cycle[1:] + cycle[:1]] = 1.0
    pieces = continue_text(model, tokenizer, "a", 8, temperature=0)
    assert [piece for piece in pieces if piece] == ["猫", "a", "猫", "a"]


@pytest.mark.parametrize(
    ("model", "ids", "message"),
    [
        (pn.nn.Flatten(0), pn.tensor([[0]]), r"Flatten gave shape \(1,\); it must give logits"),
        (len, pn.tensor([[0]]), "must be an nn.Module"),
        (Dice(), [[0]], "got a list"),
        (Dice(), pn.tensor([[0.0]]), "got a float32 tensor"),
    ],
)
def test_the_wrong_kind_of_model_or_ids_is_explained(model, ids, message):
    with pytest.raises(TypeError, match=message):
        generate(model, ids)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("padding", [0, 2])
def test_replayed_steps_change_nothing_and_a_hook_still_sees_each(fast_backend, beams, padding):
    pn.manual_seed(0)
    model = pn.models.GPT(11, context=140, layers=2, heads=2, width=32)
    for parameter in model.parameters():
        pn.nn.init.normal_(parameter, std=0.5)
    ids = pn.randint(11, (2, 110))
    mask = pn.arange(110) >= pn.tensor([[0], [padding]])
    options = {"max_new_tokens": 28, "num_beams": beams, "attention_mask": mask}
    replayed = pn.generate(model, ids, **options)
    assert pn.equal(replayed, pn.generate(pn.nn.Sequential(model), ids, **options))

    seen = []
    model.head.register_forward_hook(lambda module, args, logits: seen.append(logits.max().item()))
    assert pn.equal(replayed, pn.generate(model, ids, **options))
    assert len(seen) == 28


def test_generating_undoes_what_a_layers_own_train_method_did():
    class Merging(pn.nn.Embedding):
        merged = False

        def train(self, mode=True):
            self.merged = not mode
            return super().train(mode)

    model = pn.nn.Sequential(Merging(4, 4))
    generate(model, pn.tensor([[1]]), max_new_tokens=1)
    assert model.training
    assert not model[0].merged
