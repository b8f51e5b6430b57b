"""Reading a checkpoint's tokenizer."""

from collections.abc import Iterable
from typing import Any, Literal, NoReturn

from pyneuro.data import PretrainedTokenizer
from pyneuro.data.records import read_json
from pyneuro.data.tokenizers.base import check_tokens, library_errors, tokenizers_library
from pyneuro.data.tokenizers.descriptions import coder_from_description
from pyneuro.pretrained.config import Config
from pyneuro.pretrained.files import TOKENIZER, TOKENIZER_CONFIG, Folder

_SPECIAL = ("bos_token", "eos_token", "unk_token", "pad_token")
_FORCE_CLEAN_UP = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class MissingTokenizer(PretrainedTokenizer):
    """A model that was saved alone still works on ids. Only asking for text is an error."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> NoReturn:
        if attribute.startswith("__"):  # copy and pickle ask for such names
            raise AttributeError(attribute)
        raise FileNotFoundError(
            f"{self._name} has no {TOKENIZER}; load its tokenizer with transformers' "
            "AutoTokenizer, and save_pretrained that into the model's folder"
        )


def read_tokenizer(
    folder: Folder, vocab_size: int, pad_token_id: int, padding_side: Literal["left", "right"]
) -> PretrainedTokenizer:
    """The tokenizer for a model of ``vocab_size`` tokens."""
    settings = folder.settings(TOKENIZER_CONFIG) or Config({}, TOKENIZER_CONFIG)
    if (path := folder.find(TOKENIZER)) is None:
        return MissingTokenizer(folder.name)
    cutters = tokenizers_library().pre_tokenizers
    try:
        coder = coder_from_description(read_json(path, TOKENIZER))
    except ValueError as error:
        raise ValueError(f"{path} cannot be read: {error}; get the file again") from error
    if isinstance(coder.pre_tokenizer, cutters.Metaspace) and _is_t5s(settings):
        # SentencePiece drops spaces at the ends of a text, which some files leave out.
        coder.pre_tokenizer = cutters.Sequence([cutters.WhitespaceSplit(), coder.pre_tokenizer])
    if isinstance(coder.pre_tokenizer, cutters.ByteLevel):
        spaced = coder.pre_tokenizer.add_prefix_space
        coder.pre_tokenizer.add_prefix_space = settings.get("add_prefix_space", bool, spaced)
        unknown = None  # every byte has a token
    else:
        unknown = coder.token_to_id(_spelling(settings.fields.get("unk_token", "<unk>")))
    _add_tokens(coder, settings)
    settings.insist(do_lower_case=False, split_special_tokens=False)
    with library_errors():
        marks = coder.encode("").ids
    if not marks:  # tokenizer.json adds none, so the settings must ask for none
        settings.insist(add_bos_token=False, add_eos_token=False)
    clean_up = settings.get("clean_up_tokenization_spaces", bool, False)
    if isinstance(coder.model, tokenizers_library().models.BPE):  # transformers skips it for these
        clean_up = clean_up and settings.get(_FORCE_CLEAN_UP, bool, False)
    return PretrainedTokenizer(coder, vocab_size, pad_token_id, padding_side, unknown, clean_up)


def _is_t5s(settings: Config) -> bool:
    return settings.get("tokenizer_class", str, "T5").startswith("T5")


def _add_tokens(coder: Any, settings: Config) -> None:
    """The settings may name tokens that ``tokenizer.json`` would cut into pieces."""
    new_token = tokenizers_library().AddedToken
    known = {token.content for token in coder.get_added_tokens_decoder().values()}
    listed = settings.get("added_tokens_decoder", dict, {})
    check_tokens([*map(_spelling, listed.values()), *_special(settings)])
    numbers, new = sorted(listed, key=lambda number: (len(number), number)), []
    for number in numbers:
        spelling = _spelling(listed[number])
        if spelling and spelling not in known and isinstance(listed[number], dict):
            flags = {flag: bool(listed[number].get(flag)) for flag in _FLAGS}
            new.append(new_token(spelling, **flags))
            known.add(spelling)
    coder.add_tokens(new)  # all at once, since each call indexes every token again
    for number in numbers:
        if str(coder.token_to_id(_spelling(listed[number]))) != number:
            raise ValueError(f"{settings.title} and {TOKENIZER} differ on token {number}")
    coder.add_special_tokens([token for token in _special(settings) if token not in known])


def _special(settings: Config) -> Iterable[str]:
    tokens = [settings.fields.get(name) for name in _SPECIAL]
    for name in ("additional_special_tokens", "extra_special_tokens"):
        more = settings.fields.get(name)
        tokens += more.values() if isinstance(more, dict) else settings.get(name, list, [])
    return filter(None, map(_spelling, tokens))


def _spelling(token: object) -> str:
    """A token is given either as its text or as a table with that among its flags."""
    content = token.get("content") if isinstance(token, dict) else token
    return content if isinstance(content, str) else ""
