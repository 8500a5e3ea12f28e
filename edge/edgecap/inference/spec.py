"""What a model tells the runtime about itself. Checkpoints and bundles both store these."""

import msgspec

# Every vocabulary starts with these tokens.
SPECIAL_TOKENS = ("<pad>", "<start>", "<end>", "<unknown>")
PAD, START, END, UNKNOWN = range(len(SPECIAL_TOKENS))


class Label(msgspec.Struct, frozen=True):
    """A sound class, with its AudioSet id."""

    id: str
    name: str


class Framing(msgspec.Struct, frozen=True):
    """The encoder turns `left + n * stride + right` feature rows into `n` frames."""

    stride: int
    left: int = 0
    right: int = 0


class SearchRules(msgspec.Struct, frozen=True):
    """How beam search writes with a model. It never picks a special token other than the end."""

    min_words: int = 1
    max_words: int = 30
    # A finished caption ranks by its log-probability / (words + 1) ** length_penalty.
    length_penalty: float = 1.0
    # If given, only these words may occur twice in a caption.
    repeatable: tuple[str, ...] | None = None
    # A caption may not stop after one of these.
    never_last: tuple[str, ...] = ()
    # Below this confidence there is no caption, unless the user sets another threshold.
    min_confidence: float = 0.0
    # A stream keeps its caption until some evidence is this far from the 0 or 1 it rounded to.
    evidence_tolerance: float = 0.75
