"""Captions of a set's clips, and what they score."""

from collections.abc import Callable, Sequence

from benchmarks.quality.estimates import Sample
from benchmarks.quality.sets import Item, Keywords, SoundGroups
from edgecap import Captioner
from edgecap_trainer.metrics.cider import cider_d

# A sound is due when this many of a clip's five captions mention it.
_AGREEING = 3

Texts = Sequence[str | None]


def write(captioner: Captioner, items: list[Item]) -> Texts:
    return [captioner.caption(item.samples).text for item in items]


def judged(items: list[Item], texts: Texts, judge: Callable[[str, str], bool]) -> Sample:
    """`judge` takes a clip's truth and its caption."""
    values = [judge(item.truth[0], text or "") for item, text in zip(items, texts, strict=True)]
    return Sample(values, [item.recording for item in items])


def named(items: list[Item], texts: Texts, keywords: Keywords) -> Sample:
    return judged(items, texts, lambda truth, text: keywords.names(text, truth))


def cider(items: list[Item], texts: Texts) -> Sample:
    scores = cider_d([text or "" for text in texts], [item.truth for item in items])
    return Sample(scores, [item.recording for item in items])


def false(items: list[Item], texts: Texts, groups: SoundGroups) -> Sample:
    """Whether each caption names a sound that none of its references does."""
    pairs = zip(items, texts, strict=True)
    values = [bool(groups.named(text) - {*groups.mentions(item.truth)}) for item, text in pairs]
    return Sample(values, [item.recording for item in items])


def found(items: list[Item], texts: Texts, groups: SoundGroups) -> Sample:
    """For each sound that is due, whether the caption names it."""
    due = [
        (group in groups.named(text), item.recording)
        for item, text in zip(items, texts, strict=True)
        for group, count in sorted(groups.mentions(item.truth).items())
        if count >= _AGREEING
    ]
    return Sample([named for named, _ in due], [recording for _, recording in due])
