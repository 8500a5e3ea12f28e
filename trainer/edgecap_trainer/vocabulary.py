"""Captions to token ids and back."""

import re
from collections import Counter
from collections.abc import Iterable

from edgecap.inference.spec import END, SPECIAL_TOKENS, START, UNKNOWN


def split_words(caption: str) -> list[str]:
    """Lower case, with no punctuation except the apostrophe inside a word."""
    return re.findall(r"[^\W_]+(?:'[^\W_]+)*", caption.lower().replace("\u2019", "'"))


class Vocabulary:
    """An ordered list of tokens, the special ones first."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.tokens = tuple(dict.fromkeys((*SPECIAL_TOKENS, *words)))
        self.ids = {token: index for index, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def extended(self, captions: Iterable[str], min_count: int = 1) -> "Vocabulary":
        """This vocabulary followed by the captions' new words, so that old ids still hold."""
        counts = Counter(word for caption in captions for word in split_words(caption))
        frequent = sorted(word for word, count in counts.items() if count >= min_count)
        return Vocabulary((*self.tokens, *frequent))

    def encode(self, caption: str) -> list[int]:
        return [START, *(self.ids.get(word, UNKNOWN) for word in split_words(caption)), END]

    def decode(self, ids: Iterable[int]) -> str:
        words = []
        for index in ids:
            if index == END:
                break
            if index >= len(SPECIAL_TOKENS):
                words.append(self.tokens[index])
        return " ".join(words)
