"""A tokenizer that counts the characters it takes and the tokens it gives."""

from __future__ import annotations

import math
from typing import Any, Callable

_METHODS = (
    "encode",
    "encode_plus",
    "encode_batch",
    "batch_encode_plus",
    "tokenize",
    "apply_chat_template",
)


def _characters(texts: Any) -> int:
    if isinstance(texts, str):
        return len(texts)
    if isinstance(texts, dict):  # a chat's message
        return _characters(texts.get("content"))
    return sum(map(_characters, texts)) if isinstance(texts, (list, tuple)) else 0


def _tokens(encoded: Any) -> int:
    if hasattr(encoded, "keys"):
        return _tokens(encoded["input_ids"]) if "input_ids" in encoded else 0
    if hasattr(encoded, "shape"):
        return int(math.prod(encoded.shape))
    if isinstance(encoded, (list, tuple)):
        return sum(map(_tokens, encoded))
    return len(encoded.ids) if hasattr(encoded, "ids") else 1


class CountingTokenizer:
    """Otherwise it is the tokenizer that it wraps. A copy of it is the plain one."""

    def __init__(self, tokenizer: Any, add: Callable[[int], None]) -> None:
        vars(self).update(base_tokenizer=tokenizer, _add=add)

    def _counting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            encoded = function(*args, **kwargs)
            if isinstance(encoded, str):  # a chat template that was only filled in
                return encoded
            texts = [
                value for name, value in kwargs.items() if name.startswith(("text", "conversation"))
            ]
            self._add(_characters([*args[:2], *texts]) + _tokens(encoded))
            return encoded

        return call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._counting(self.base_tokenizer)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.base_tokenizer, name)
        return self._counting(value) if name in _METHODS else value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.base_tokenizer, name, value)

    def __len__(self) -> int:
        return len(self.base_tokenizer)

    def __bool__(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        import operator

        return operator.getitem, ([self.base_tokenizer], 0)
