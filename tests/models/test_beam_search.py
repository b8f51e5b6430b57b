"""Beam search: a worked example, exhaustive search, and transformers."""

import itertools
import math

import pytest

import pyneuro as pn
from pyneuro.models import GPT
from pyneuro.models.decoding import Candidate, generate
from tests.models.test_language_models import KINDS, tiny
from tests.models.test_translators import MODELS, SOURCE, scrambled, translator

E, A, B, C, START = range(5)


class Chain(pn.nn.Module):
    """The next token depends only on the last."""

    eos_token_id = E

    def forward(self, ids):
        after = {A: [0.6, 0.2, 0.2, 0], B: [0, 0, 0, 1], START: [0.35, 0.4, 0.25, 0]}
        return pn.tensor([after.get(last, [1.0, 0, 0, 0]) for last in range(5)]).log()[ids]


def search(model, ids, **options):
    return generate(model, pn.tensor(ids), return_dict_in_generate=True, **options)


@pytest.mark.parametrize(
    ("penalty", "tokens", "score"), [(0, [E], -1.049822), (1, [B, C, E], -0.462098)]
)
def test_the_worked_example(backend, penalty, tokens, score):
    assert generate(Chain(), pn.tensor([[START]])).tolist() == [[START, A, E]]
    found = search(Chain(), [[START]], num_beams=3, length_penalty=penalty)
    assert found.sequences.tolist() == [[START, *tokens]]
    assert found.sequences_scores.tolist() == pytest.approx([score], abs=1e-6)


def test_the_tree(backend):
    def node(parent, token, probability, kept=False, finished=False):
        return Candidate(parent, token, pytest.approx(math.log(probability)), kept, finished)

    (tree,) = search(Chain(), [[START]], num_beams=2, max_new_tokens=3).trees
    assert tree[:2] == [
        [
            node(None, A, 0.4, kept=True),
            node(None, E, 0.35, finished=True),
            node(None, B, 0.25, kept=True),
        ],
        [
            node(2, C, 0.25, kept=True),
            node(0, E, 0.24, finished=True),
            node(0, A, 0.08, kept=True),
            node(0, B, 0.08),
        ],
    ]
    assert tree[2][0] == node(0, E, 0.25, finished=True)


def test_rows_beyond_the_possible_texts_are_empty(backend):
    found = search(Chain(), [[B]], num_beams=2, num_return_sequences=2, pad_token_id=9)
    assert found.sequences.tolist() == [[B, C, E], [B, 9, 9]]
    assert found.sequences_scores.tolist() == [0, -math.inf]


def every_text(logits_of, vocabulary, penalty, end=2, longest=3):
    """Each possible continuation with its penalised score, best first."""
    texts = pn.tensor(list(itertools.product(range(vocabulary), repeat=longest)))
    log_probs = logits_of(texts).log_softmax(-1).gather(2, texts[..., None])[..., 0]
    scores = {}
    for text, terms in zip(texts.tolist(), log_probs.tolist(), strict=True):
        length = text.index(end) + 1 if end in text else longest
        scores[(*text[:length], *[0] * (longest - length))] = sum(terms[:length]) / length**penalty
    return sorted(scores.items(), key=lambda item: -item[1])


@pytest.mark.parametrize("penalty", [0, 1, 2.5])
@pytest.mark.parametrize("name", [*(f"{kind} alone" for kind in KINDS), *MODELS])
def test_a_wide_beam_equals_exhaustive_search(fast_backend, name, penalty):
    translates = name in MODELS
    model = scrambled((translator(name) if translates else tiny(name.split()[0])).double())
    prompts = SOURCE[:2] if translates else [[1, 4], [6, 3]]
    options = {"eos_token_id": 2, "pad_token_id": 0, "length_penalty": penalty}
    found = search(
        model, prompts, max_new_tokens=3, num_beams=343, num_return_sequences=20, **options
    )

    for row, prompt in enumerate(prompts):

        def logits_of(texts, prompt=prompt):
            given = pn.tensor([prompt] * len(texts))
            if translates:
                return model(given, pn.cat([pn.ones_like(texts[:, :1]), texts[:, :-1]], dim=1))
            return model(pn.cat([given, texts[:, :-1]], dim=1))[:, -3:]

        texts, scores = zip(
            *every_text(logits_of, 6 if translates else 7, penalty)[:20], strict=True
        )
        mine = slice(20 * row, 20 * row + 20)
        assert found.sequences[mine, -3:].tolist() == list(map(list, texts))
        assert found.sequences_scores[mine].tolist() == pytest.approx(scores, rel=1e-6)


@pytest.fixture(scope="module")
def gpt2_twins(torch):
    """A small random GPT-2 of transformers', and a GPT with its weights."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 12, "n_positions": 32, "n_layer": 2, "n_head": 2, "n_embd": 8}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, initializer_range=0.4)
    theirs = transformers.GPT2LMHeadModel(config).eval()
    names = {
        "transformer.": "",
        "lm_head": "head",
        "wte": "token_embedding",
        "wpe": "position_embedding",
        "h.": "blocks.",
        "ln_1": "attention_norm",
        "ln_2": "mlp_norm",
        "ln_f": "final_norm",
        "attn.c_attn": "attention.qkv",
        "attn.c_proj": "attention.project",
        "mlp.c_fc": "expand",
        "mlp.c_proj": "project",
    }
    weights = {}
    for key, value in theirs.state_dict().items():
        is_transposed = ".c_" in key and key.endswith("weight")
        for old, new in names.items():
            key = key.replace(old, new)
        weights[key] = value.T if is_transposed else value
    ours = GPT(*sizes.values(), bias=True, gelu="tanh")
    ours.load_state_dict(weights)
    return ours, theirs


def assert_like_transformers(torch, twins, **options):
    ids = [[3, 4, 5, 6], [11, 11, 7, 1], [11, 11, 11, 9], [8, 1, 1, 4], [11, 10, 0, 3]]
    mask = [[int(token != 11) for token in row] for row in ids]
    options |= {"max_new_tokens": 12, "pad_token_id": 11, "return_dict_in_generate": True}
    ours = generate(twins[0], pn.tensor(ids), attention_mask=pn.tensor(mask), **options)
    theirs = twins[1].generate(
        torch.tensor(ids), attention_mask=torch.tensor(mask), output_scores=True, **options
    )
    assert ours.sequences.tolist() == theirs.sequences.tolist()
    return ours, theirs


@pytest.mark.parametrize("ends", [2, [5, 7, 9]])
def test_greedy_equals_transformers(torch, gpt2_twins, ends):
    assert_like_transformers(torch, gpt2_twins, eos_token_id=ends)


@pytest.mark.parametrize("early_stopping", [False, True, "never"])
@pytest.mark.parametrize("penalty", [-0.5, 0.0, 1.0, 2.0])
@pytest.mark.parametrize(("beams", "ends"), [(2, 4), (4, 2), (3, [5, 7, 9])])
def test_beams_equal_transformers(torch, gpt2_twins, beams, ends, penalty, early_stopping):
    ours, theirs = assert_like_transformers(
        torch,
        gpt2_twins,
        num_beams=beams,
        num_return_sequences=beams,
        eos_token_id=ends,
        length_penalty=penalty,
        early_stopping=early_stopping,
    )
    assert ours.sequences_scores.tolist() == pytest.approx(
        theirs.sequences_scores.tolist(), rel=1e-4
    )


def test_a_broken_model_is_noticed():
    model = tiny("gru")
    pn.nn.init.constant_(model.head.bias, math.nan)
    with pytest.raises(ValueError, match="NaN"):
        generate(model, pn.tensor([[1]]), num_beams=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beams": 0}, "num_beams must be at least 1"),
        ({"num_beams": 10**9}, "over the limit of 10,000"),
        ({"num_beams": 2, "do_sample": True}, "leave out do_sample"),
        ({"num_beams": 2, "num_return_sequences": 3}, "num_beams of at least 3"),
        ({"num_beams": 2, "early_stopping": "always"}, "True or 'never'"),
        ({"num_beams": 2, "length_penalty": math.nan}, "length_penalty is nan"),
        ({"length_penalty": 0}, "add num_beams"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        generate(Chain(), pn.tensor([[START]]), **options)
