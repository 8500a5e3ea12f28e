"""Errors as one line for a user, with no password in it."""

import os
import re
import traceback
from urllib.parse import quote

from edgecap.errors import EdgecapError
from edgecap.text.printable import printable

TRACEBACK_VARIABLE = "EDGECAP_TRACEBACK"

_passwords: set[str] = set()


def remember_password(password: str | None) -> None:
    """Keeps it out of the errors of libraries, which may quote whatever they were given."""
    if password:
        forms = (repr(password)[1:-1], repr(os.fsencode(password))[2:-1])
        _passwords.update((password, quote(os.fsencode(password), safe=""), *forms))


def without_url_secrets(line: str) -> str:
    """Hides a URL's login, and the paths and queries in which some servers take a password."""
    line = re.sub(r"(://?).*@", r"\1...@", line)
    line = re.sub(r"(?i)\b((?:rtsp|ws)s?://[^/?\s]+[/?])\S+", r"\1...", line)
    return re.sub(r"(?i)(password=)[^\s&]+", r"\1...", line)


def describe(error: BaseException) -> str:
    """Our own message, or for any other error its type, its message and how to learn more.

    Log it with `exc_info=error`, so that the traceback follows for those who ask for it.
    """
    if isinstance(error, EdgecapError):
        return str(error)
    message = printable(_without_secrets(str(error)))
    text = f"unexpected {type(error).__name__}" + (f": {message}" if message else "")
    if os.environ.get(TRACEBACK_VARIABLE):
        return text
    return f"{text}; set {TRACEBACK_VARIABLE}=1 for the traceback"


def traceback_if_wanted(error: BaseException | None) -> str:
    if error is None or isinstance(error, EdgecapError) or not os.environ.get(TRACEBACK_VARIABLE):
        return ""
    lines = _without_secrets("".join(traceback.format_exception(error))).splitlines()
    return "".join(f"{printable(line)}\n" for line in lines)


def _without_secrets(text: str) -> str:
    for password in sorted(_passwords, key=len, reverse=True):
        text = text.replace(password, "...")
    return without_url_secrets(text)
