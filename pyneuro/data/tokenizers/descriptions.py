"""Checking a ``tokenizer.json`` before the ``tokenizers`` library builds what it describes.

The description is a small program: steps that rewrite a text, cut it up and join it again. One
regular expression can run for hours, and forty steps that each double a text fill any memory.
"""

import base64
import json
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from pyneuro import limits
from pyneuro.data.tokenizers import characters, words
from pyneuro.data.tokenizers.base import check_tokens, library_errors, tokenizers_library

_STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_SEQUENCES = ("normalizers", "pretokenizers", "processors", "decoders")
_CHARSMAP = "precompiled_charsmap"  # SentencePiece's table of characters
_MOST_VALUES = 200  # in a stage; real ones have up to a few dozen
_LONGEST_TEXT = 100
_REPEATABLE = ("Replace", "Split", "Sequence")  # they never lengthen a text
_HARMLESS_PATTERNS = (
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",  # GPT-2's
    *(" {2,}", r"\s+", " "),
    *(characters.PATTERN, words.PIECE.pattern),  # what ``export`` writes
)


def coder_from_description(description: Mapping[str, Any]) -> Any:
    """A ``tokenizers.Tokenizer`` whose work on a text is in proportion to the text's length."""
    library = tokenizers_library()
    with library_errors():
        for stage in _STAGES:
            _check_stage(stage, description.get(stage))
        _check_vocabulary(description["model"], description.get("added_tokens") or [])
        # Either may be left over from training, and would change every text.
        plain = {**description, "truncation": None, "padding": None}
        return library.Tokenizer.from_str(json.dumps(plain))


def _check_stage(stage: str, description: Any) -> None:
    for count, (name, value) in enumerate(_walk(stage, description), 1):
        if count > _MOST_VALUES:
            raise ValueError(f"its {stage} has too many parts")
        if isinstance(value, str):
            _check_text(stage, name, value)
    kinds: Counter[str] = Counter()
    # Whatever type a step claims, the library may take it for another that its entries fit.
    for step in [] if description is None else _steps(stage, description):
        kinds["Precompiled" if _CHARSMAP in step else step["type"]] += 1
        if "pattern" in step and "content" in step:
            _check_replacement(step["pattern"], step["content"])
    for kind, times in kinds.items():
        if times > 1 and kind not in _REPEATABLE:
            raise ValueError(f"its {stage} repeats the step {kind}")


def _steps(stage: str, step: Any) -> Iterator[dict[str, Any]]:
    """A step, and those that it holds if it is a sequence."""
    if not isinstance(step, dict) or "type" not in step:
        raise ValueError(f"its {stage} has a step of no type")
    yield step
    for name in _SEQUENCES:
        for inner in step.get(name, ()):
            yield from _steps(stage, inner)


def _walk(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each value inside another, with the name of the entry that holds it."""
    yield name, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _walk(name, item)


def _check_replacement(pattern: Mapping[str, str], content: str) -> None:
    shortest_match = len(pattern["String"]) if "String" in pattern else 1
    if len(content) > shortest_match:
        raise ValueError(f"it replaces a text by the longer {reprlib.repr(content)}")


def _check_text(stage: str, name: str, text: str) -> None:
    if name == "Regex":
        if text not in _HARMLESS_PATTERNS:
            raise ValueError(f"its regular expression {reprlib.repr(text)} might never finish")
        return
    length = len(text)
    if name == _CHARSMAP:  # an index, and then the replacements
        table = base64.b64decode(text)
        replacements = table[4 + int.from_bytes(table[:4], "little") :]
        length = max(map(len, replacements.split(b"\0")))
    if length > _LONGEST_TEXT:
        raise ValueError(f"its {stage} has a {name} of {length:,} characters")


def _check_vocabulary(model: Mapping[str, Any], added: list[Mapping[str, Any]]) -> None:
    vocabulary = model["vocab"]
    if not isinstance(vocabulary, dict):  # a list of tokens with their scores
        vocabulary = {token: index for index, (token, _) in enumerate(vocabulary)}
    marks = [value for value in model.values() if isinstance(value, str)]
    check_tokens([*vocabulary, *marks, *(token["content"] for token in added)])
    highest = max([*vocabulary.values(), *(token["id"] for token in added)], default=0)
    limits.VOCABULARY.check(highest + 1, "it", "use another model")
