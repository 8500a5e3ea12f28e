"""From class scores over time to the few sounds that a caption will name, and their order."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor, nn

from edgecap_trainer.small.model.sounds import Mentions, Sound

MAX_SOUNDS = 3
# Small, but still a normal number in half precision.
_TINY = 1e-4
_LEAST_EVIDENCE = 0.03
# Evidence within this share of a threshold is a near thing, and does not unsettle a caption.
_NEAR = 0.2
# Standings on either side of a half.
_JUST_NAMED, _UNDECIDED = 0.52, 0.4
_VOICE = "speech"


class SelectionConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # Beside the strongest sound, another needs this much evidence, and this share of the first's.
    further_floor: float = 0.3
    further_share: float = 0.6
    # A voice is seldom mistaken for what goes on behind it, so that needs less evidence.
    behind_voice_floor: float = 0.2
    # A sound with this share of the best score while it lasts is no second guess at another, so it
    # needs only this much evidence, however strong the others are at other times.
    leading_share: float = 0.95
    leading_floor: float = 0.2
    # The peak's part in a sound's evidence. The rest is the mean of its scores, weighted by score.
    peak_share: float = 0.5
    # One sound precedes another if it is the earlier this often, and they overlap less than this.
    earlier_share: float = 0.8
    overlap: float = 0.45
    # A sound with a mimic needs this many times the mimic's evidence.
    mimic_margin: float = 1.25


class Selection(NamedTuple):
    """Each is [batch, MAX_SOUNDS]."""

    sounds: Tensor
    # How many of the other named sounds come clearly before this one.
    turns: Tensor
    named: Tensor

    @classmethod
    def of(cls, scenes: Sequence[Mentions], device: torch.device | None = None) -> "Selection":
        """What a perfect encoder would select. Sounds past `MAX_SOUNDS` are left out."""
        rows = [
            [*((sound, min(turn, MAX_SOUNDS - 1), 1) for sound, turn in mentions[:MAX_SOUNDS])]
            + [(0, 0, 0)] * (MAX_SOUNDS - len(mentions))
            for mentions in scenes
        ]
        sounds, turns, named = torch.tensor(rows, device=device).unbind(dim=2)
        return cls(sounds, turns, named > 0)


class Verdict(NamedTuple):
    selection: Selection
    # [batch, MAX_SOUNDS], the evidence of the named sounds, in falling order.
    strengths: Tensor
    # [batch, 2 * sounds]: whether each is named, and then whether it comes after another. 0 is
    # surely not, 1 is surely so, and a half is the threshold.
    standing: Tensor


class Selector(nn.Module):
    members: Tensor
    weights: Tensor
    floors: Tensor
    voices: Tensor
    families: Tensor
    family: Tensor
    kind: Tensor
    own_share: Tensor
    best_share: Tensor
    mimic: Tensor
    mimic_share: Tensor

    def __init__(
        self, config: SelectionConfig, sounds: Sequence[Sound], classes: Sequence[str]
    ) -> None:
        super().__init__()
        self.config = config
        columns = {name: column for column, name in enumerate(classes)}
        most = max(len(sound.classes) for sound in sounds)
        kinds = [kind for kind in sounds if any(sound.kind == kind.name for sound in sounds)]
        places = {sound.name: place for place, sound in enumerate(sounds)}
        rows = {kind.name: row for row, kind in enumerate(kinds, start=1)}
        shares = [
            _rival_shares(sound, sounds[places[sound.kind or sound.name]]) for sound in sounds
        ]
        tables = {
            # [most, sounds]: a sound with fewer classes repeats them.
            "members": [
                [columns[sound.classes[row % len(sound.classes)]] for sound in sounds]
                for row in range(most)
            ],
            "weights": [sound.weight for sound in sounds],
            "floors": [max(sound.floor, _LEAST_EVIDENCE) for sound in sounds],
            "voices": [float(_VOICE in (sound.name, sound.kind)) for sound in sounds],
            # [1 + kinds, sounds]: the members of each kind. Row 0 is for sounds with no family.
            "families": [[float(sound.kind == name) for sound in sounds] for name in ("", *rows)],
            "family": [rows.get(sound.kind or sound.name, 0) for sound in sounds],
            "kind": [places[sound.kind or sound.name] for sound in sounds],
            "own_share": [own for own, _ in shares],
            "best_share": [best for _, best in shares],
            "mimic": [places[sound.mimic or sound.name] for sound in sounds],
            "mimic_share": [config.mimic_margin * bool(sound.mimic) for sound in sounds],
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, scores: Tensor) -> Verdict:
        """`scores` is [batch, frames, classes], and zero in padding."""
        tracks = self.tracks(scores)
        own = self.pool(tracks) * self.weights
        evidence, rival = self._families(own)
        rival = torch.maximum(rival, own[:, self.mimic] * self.mimic_share)
        entrants = evidence * (own >= rival)
        threshold = self._thresholds(entrants * (entrants >= self.floors), self._leading(tracks))
        chosen = entrants >= threshold
        strengths, sounds = (evidence * chosen).topk(MAX_SOUNDS, dim=1)
        named = strengths > 0
        turns = self._turns(
            tracks.gather(2, sounds[:, None].expand(-1, tracks.shape[1], -1)), named
        )
        selection = Selection(sounds, turns, named)
        margin = torch.minimum(evidence / threshold, own / (rival + _TINY))
        nearness = ((margin - 1) / (2 * _NEAR) + 0.5).clamp(0, 1)
        standing = torch.maximum(nearness, chosen * _JUST_NAMED)
        return Verdict(
            selection, strengths, torch.cat((standing, _lateness(selection, own)), dim=1)
        )

    def tracks(self, scores: Tensor) -> Tensor:
        """[batch, frames, classes] -> [batch, frames, sounds]"""
        by_class = scores.transpose(1, 2)
        return by_class[:, self.members].amax(dim=1).transpose(1, 2)

    def pool(self, tracks: Tensor) -> Tensor:
        """[batch, sounds]. One clear bark counts; a blip above steady doubt does not."""
        weighted = (tracks * tracks).sum(dim=1) / (tracks.sum(dim=1) + _TINY)
        share = self.config.peak_share
        return share * tracks.amax(dim=1) + (1 - share) * weighted

    def _thresholds(self, evidence: Tensor, leading: Tensor) -> Tensor:
        config, others = self.config, 1 - self.voices
        top = (evidence * others).amax(dim=1, keepdim=True)
        further = (top * config.further_share).clamp(min=config.further_floor)
        spoken = (evidence * self.voices).amax(dim=1, keepdim=True) > 0
        least = torch.maximum(torch.minimum(top, further), spoken * config.behind_voice_floor)
        least = torch.where(leading, least.clamp(max=config.leading_floor), least)
        return torch.maximum(least * others, self.floors)

    def _leading(self, tracks: Tensor) -> Tensor:
        """[batch, sounds]: whether each, or its kind, is the best guess while it is heard."""
        own = tracks * self.weights
        best = own.amax(dim=2, keepdim=True) * self.config.leading_share
        lead = torch.maximum(own, own[:, :, self.kind]) - best
        return (own * own * lead).sum(dim=1) > 0

    def _families(self, own: Tensor) -> tuple[Tensor, Tensor]:
        """Each sound's evidence with that of its kind, and what its own must reach in its family.

        So a clear member is named as surely as its kind is heard, and else the kind is named.
        """
        kind = own[:, self.kind]
        best = (own[:, None] * self.families).amax(dim=2)[:, self.family]
        rival = torch.maximum(kind * self.own_share, best * self.best_share)
        return torch.maximum(own, kind), rival

    def _turns(self, tracks: Tensor, named: Tensor) -> Tensor:
        activity = tracks / (tracks.amax(dim=1, keepdim=True) + _TINY)
        squared = activity * activity
        when = squared / (squared.sum(dim=1, keepdim=True) + _TINY)
        # Both are [batch, first, second].
        earlier = (when.cumsum(dim=1) - when / 2).transpose(1, 2) @ when
        overlap = activity.transpose(1, 2) @ when
        apart = torch.maximum(overlap, overlap.transpose(1, 2)) < self.config.overlap
        precedes = (earlier > self.config.earlier_share) & apart & named[..., None]
        return precedes.to(tracks.dtype).sum(dim=1).long()


def _rival_shares(sound: Sound, kind: Sound) -> tuple[float, float]:
    """The multiples of its kind's evidence, and of its best member's, that a sound must reach."""
    return (0.0, 1 / kind.detail) if sound is kind else (kind.detail, kind.company)


def _lateness(selection: Selection, like: Tensor) -> Tensor:
    """[batch, sounds]. A new or reversed order unsettles a caption. A fading one does not."""
    sounds, turns, named = selection
    late = ((turns > 0) & named).to(like.dtype)
    return torch.full_like(like, _UNDECIDED).scatter(1, sounds, late.clamp(min=_UNDECIDED))
