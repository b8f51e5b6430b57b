"""NumPy's spellings ``axis=`` and ``keepdims=``, which PyTorch takes too."""

import functools
from collections.abc import Callable
from typing import Any, cast


def numpy_keywords[F: Callable[..., Any]](operation: F) -> F:
    """Let ``operation`` take ``axis`` for ``dim``, and ``keepdims`` for ``keepdim``."""

    @functools.wraps(operation)
    def call(*args: Any, **keywords: Any) -> Any:
        if keywords:
            for theirs, ours in (("axis", "dim"), ("keepdims", "keepdim")):
                if theirs in keywords and ours not in keywords:
                    keywords[ours] = keywords.pop(theirs)
        return operation(*args, **keywords)

    return cast(F, call)
