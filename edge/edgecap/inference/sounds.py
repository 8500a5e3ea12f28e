"""The sounds that a model can name, and what its decoder is told of them."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec

MAX_SOUNDS = 3
# How a sound was heard, in the words that say so.
MANNERS = ("", "repeatedly", "briefly", "in the background")
PLAINLY, REPEATEDLY, BRIEFLY, IN_BACKGROUND = range(len(MANNERS))
# Sounds that a model takes for another kind. That kind counts only as far as they are absent.
_MISTAKEN_FOR = {"thunder": "explosion"}

Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]


class SoundSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    # The classes that stand for it. The strongest counts, and the first gives its id and label.
    classes: tuple[str, ...]
    # A regular expression for the whole words that mention it in people's captions.
    pattern: str
    # The broader sound to name instead, when this one is uncertain.
    kind: str | None = None
    # Two members of this kind may be named together. In other kinds they are rival guesses.
    several: bool = False
    # It is never named below this chance, since a mistake would alarm or offend someone.
    min_chance: Chance = 0.0
    # One frame is enough for it, as for a bang. Other sounds must last for two.
    brief: bool = False
    # It comes in separate calls or strokes, so it can be said to repeat.
    repeats: bool = False
    # A noise that many sources make: "an engine hums" mentions an engine, and no hum besides.
    vague: bool = False
    # It is named only when nothing else can be.
    last_resort: bool = False
    # AudioSet gives its class to only this share of the clips that have it, so taggers score low.
    labelled_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    # What the decoder may say of it: "a dog barks", and after "followed by", "a dog barking".
    clauses: tuple[str, ...] = ()
    participles: tuple[str, ...] = ()


def mistaken_for(sounds: Sequence[SoundSpec]) -> dict[int, int]:
    """By their places in `sounds`: each such sound, and the kind that it passes for."""
    places = {sound.name: place for place, sound in enumerate(sounds)}
    pairs = _MISTAKEN_FOR.items()
    return {places[name]: places[kind] for name, kind in pairs if {name, kind} <= places.keys()}


class Logistic(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Log-odds as a weighted sum of the named measures of `evidence.py`."""

    bias: float
    weights: dict[str, float]
    # By sound, for those that the encoder is too ready or too slow to hear.
    offsets: dict[str, float] = {}


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `edgecap fit` fits."""

    # Whether a sound is there, and whether a kind that is there is a given member.
    presence: Logistic
    detail: Logistic
    # The chance that a second or third sound needs. The first needs the rules' `min_confidence`.
    further_chance: Chance


class SelectionSpec(msgspec.Struct, frozen=True):
    """Makes a bundle one whose decoder is told the chosen sounds, and never sees the audio."""

    sounds: tuple[SoundSpec, ...]
    calibration: Calibration
    # The encoder scores the bundle's labels, and then these.
    own_classes: tuple[str, ...] = ()


class Mention(NamedTuple):
    """One sound of a sentence."""

    sound: int
    # How many of the sentence's other sounds came clearly before it.
    turn: int = 0
    manner: int = PLAINLY


# In the order in which the sentence names them.
Mentions = tuple[Mention, ...]


def count_turns(mentions: Sequence[Mention]) -> Mentions:
    """From any rising numbers as turns, to how many of the others come before each."""
    return tuple(m._replace(turn=sum(other.turn < m.turn for other in mentions)) for m in mentions)
