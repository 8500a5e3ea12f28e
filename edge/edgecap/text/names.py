"""Names of nodes, sources and alerts. Each is one level of an MQTT topic."""

import re
import unicodedata

MAX_LENGTH = 64
PATTERN = rf"^[A-Za-z0-9_-]{{1,{MAX_LENGTH}}}$"
RULE = f"use 1 to {MAX_LENGTH} of A-Z a-z 0-9 _ -"


def is_safe(name: str) -> bool:
    return re.fullmatch(PATTERN, name) is not None


def make_safe(text: str, fallback: str) -> str:
    """The nearest safe name to a host name or a file's stem."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9_-]+", "-", plain).strip("-")[:MAX_LENGTH] or fallback
