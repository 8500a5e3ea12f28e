"""The sound classes that a rule's `event` or `group` stands for."""

import difflib
from collections.abc import Sequence

from edgecap.config import AlertConfig
from edgecap.errors import EdgecapError
from edgecap.inference.spec import Label

# AudioSet's names, or their first parts. A genre or a breed always comes with its parent class.
GROUPS = {
    "construction": (
        *("Jackhammer", "Drill", "Power tool", "Tools", "Hammer", "Sawing", "Chainsaw"),
        *("Sanding", "Filing (rasp)"),
    ),
    "traffic": (
        *("Traffic noise", "Motor vehicle (road)", "Car", "Car passing by", "Truck", "Bus"),
        *("Motorcycle", "Race car", "Vehicle horn", "Air horn", "Air brake", "Skidding"),
        *("Tire squeal", "Accelerating", "Idling"),
    ),
    "aircraft": (
        *("Aircraft", "Fixed-wing aircraft", "Helicopter", "Aircraft engine", "Jet engine"),
        "Propeller",
    ),
    "music": ("Music", "Musical instrument", "Singing"),
    "voices": (
        *("Speech", "Male speech", "Female speech", "Child speech", "Conversation", "Shout"),
        *("Yell", "Screaming", "Children shouting", "Children playing", "Laughter", "Cheering"),
        *("Chatter", "Crowd", "Hubbub"),
    ),
    "dogs": ("Dog", "Bark", "Bow-wow", "Yip", "Howl", "Whimper (dog)"),
    "alarms": (
        *("Alarm", "Siren", "Civil defense siren", "Police car (siren)", "Ambulance (siren)"),
        *("Fire engine", "Car alarm", "Fire alarm", "Smoke detector", "Alarm clock", "Buzzer"),
    ),
}
_BANGS = (
    *("Gunshot", "Machine gun", "Fusillade", "Artillery fire", "Cap gun", "Explosion", "Fireworks"),
    *("Firecracker", "Burst", "Boom", "Bang", "Slam", "Smash", "Glass", "Shatter"),
)


def is_bang(name: str) -> bool:
    return name.split(", ")[0] in _BANGS


def sounds_of(rule: AlertConfig, labels: Sequence[Label]) -> list[Label]:
    if not labels:
        raise EdgecapError("alerts need a model with class scores, and this one has none")
    if rule.group is None:
        return [find_label(str(rule.event), labels)]
    if found := [label for label in labels if label.name.split(", ")[0] in GROUPS[rule.group]]:
        return found
    raise EdgecapError(f"the model knows none of the sounds of the group {rule.group}")


def find_label(wanted: str, labels: Sequence[Label]) -> Label:
    """By id, by name, or by one part of a name such as "Gunshot, gunfire"."""
    key = wanted.strip().lower()
    found = [label for label in labels if key in (label.id.lower(), label.name.lower())]
    found = found or [label for label in labels if key in label.name.lower().split(", ")]
    if len(found) == 1:
        return found[0]
    names = [label.name for label in labels]
    close = [label.name for label in found] or [name for name in names if key in name.lower()]
    close = close or difflib.get_close_matches(wanted.capitalize(), names)
    hint = " or ".join(f'"{name}"' for name in close[:5])
    hint = f"did you mean {hint}?" if close else "`edgecap sounds` lists them"
    hint = f'write group = "{key}" for that group' if key in GROUPS else hint
    raise EdgecapError(f'the alert event "{wanted}" is not one of the model\'s sounds; {hint}')
