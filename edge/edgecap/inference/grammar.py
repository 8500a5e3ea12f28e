"""Whether a sentence is good English for exactly the sounds that the decoder was told of."""

from collections.abc import Sequence

from edgecap.inference.sounds import MANNERS, Mentions, SoundSpec

# Each link, and whether the clause after it has a finite verb. None keeps the previous form.
TOGETHER = {"and": None, "as": True, "while": True, "with": False}
IN_TURN = {"and then": True, "then": True, "followed by": False}


def is_faithful(sentence: str, mentions: Mentions, sounds: Sequence[SoundSpec]) -> bool:
    """One known clause for each mention, with its manner, linked as their turns require."""

    def matches(rest: str, place: int, finite: bool) -> bool:
        index, turn, manner = mentions[place]
        for clause in sounds[index].clauses if finite else sounds[index].participles:
            said = f"{clause} {MANNERS[manner]}".rstrip()
            if place + 1 == len(mentions):
                if rest == said:
                    return True
                continue
            for link, form in (IN_TURN if mentions[place + 1].turn > turn else TOGETHER).items():
                start = f"{said} {link} "
                if rest.startswith(start) and matches(
                    rest[len(start) :], place + 1, finite if form is None else form
                ):
                    return True
        return False

    return bool(mentions) and matches(sentence, 0, True)
