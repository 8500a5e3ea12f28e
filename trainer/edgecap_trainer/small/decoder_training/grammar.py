"""Which captions are good English. CIDEr-D alone would reward "a man talks and sheep talking"."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from edgecap_trainer.small.decoder_training.phrases import inflect, progressive, sounds_and_phrases

_LINK = re.compile(r" (and then|and|as|while|then|with|followed by) ")
_PARTICIPLE = re.compile(r"(?<!sew)(?<!wash)(?<!\bsometh)(?<!\br)(?<!\bs)ing\b")
_AUXILIARY = re.compile(r" (is|are)(?= \w+ing\b)")
# What few people wrote may be a slip, and some slips are common.
_LEAST_WRITERS = 3
_WRONG_ARTICLE = re.compile(r"\ba ([aeiou]|music)|\ban [^aeiou]")


def clauses(caption: str) -> Iterator[tuple[str, bool]]:
    """Each clause, and whether it needs a finite verb. After "followed by" it does not."""
    first, *rest = _LINK.split(caption)
    finite = True
    yield first, finite
    for link, clause in zip(rest[::2], rest[1::2], strict=True):
        finite = finite if link == "and" else link not in ("with", "followed by")
        yield clause, finite


def is_sentence(caption: str) -> bool:
    """ "A dog barks as rain is falling" is one. "A dog barking" and "applause" are not."""
    return " " in caption and not any(
        finite and _PARTICIPLE.search(clause) and not re.search(r"\b(is|are)\b", clause)
        for clause, finite in clauses(caption)
    )


class Grammar:
    """Accepts the sentences that several people wrote, and any that joins known clauses."""

    def __init__(self, captions: Iterable[str]) -> None:
        phrases = [phrase for each in sounds_and_phrases().values() for phrase in each]
        written = {form for p in phrases for form in (inflect(p, participle=False), progressive(p))}
        openings = {text.split()[0] for text in written}
        verbs = {word.split("|")[0] for p in phrases for word in p.split() if "|" in word}
        self._sentences = {
            text
            for text, count in Counter(captions).items()
            if count >= _LEAST_WRITERS
            and is_sentence(text)
            and not _WRONG_ARTICLE.search(text)
            and text.split()[0] in openings
            and verbs.intersection(text.split())
        }
        simple = {text for text in self._sentences if not _LINK.search(text)}
        self._finite = simple | written
        self._participial = {inflect(phrase, participle=True) for phrase in phrases} | {
            _AUXILIARY.sub("", text) for text in simple if _AUXILIARY.search(text)
        }

    def accepts(self, caption: str) -> bool:
        return caption in self._sentences or all(
            clause in (self._finite if finite else self._participial)
            for clause, finite in clauses(caption)
        )
