"""Broker and camera addresses, kept apart from their passwords so that they are safe to print."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import msgspec

from edgecap.errors import EdgecapError
from edgecap.text import faults

BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
CAMERA_PORTS = {"rtsp": 554, "rtsps": 322}


class Login(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a config table that hold credentials."""

    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    password_env: str | None = None

    def __post_init__(self) -> None:
        if sum(x is not None for x in (self.password, self.password_file, self.password_env)) > 1:
            raise ValueError("give only one of password, password_file and password_env")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def read_password(self) -> str | None:
        if self.password_env is not None:
            if self.password_env not in os.environ:
                raise EdgecapError("the environment variable that password_env names is not set")
            return os.environ[self.password_env]
        if self.password_file is None:
            return self.password
        try:
            return Path(self.password_file).read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise EdgecapError(f"cannot read {self.password_file}: {error.strerror}") from None
        except UnicodeError:
            raise EdgecapError(f"{self.password_file} is not UTF-8; save it as UTF-8") from None


@dataclass(frozen=True)
class Address:
    """`str()` leaves out the login, and the path too, where some cameras take a password."""

    scheme: str
    host: str
    port: int
    path: str = field(default="", repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        faults.remember_password(self.password)

    def __str__(self) -> str:
        return f"{self.scheme}://{self._host_and_port}"

    @property
    def _host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def with_login(self, login: Login) -> "Address":
        """Credentials in the URL win: they are the more specific."""
        username = self.username or login.username
        password = self.password if self.password is not None else login.read_password()
        if password is not None and not username:
            raise EdgecapError(f"{self} has a password but no user name; set username")
        return replace(self, username=username, password=password)

    def url_with_secrets(self) -> str:
        login = ""
        if self.username:
            login = f"{quote(self.username, safe='')}:{quote(self.password or '', safe='')}@"
        return f"{self.scheme}://{login}{self._host_and_port}{self.path}"


def looks_like_url(text: str) -> bool:
    """True for mistyped URLs too, which must not be echoed as the names of missing files."""
    url_like = re.search(r"://|^(rtsp|mqtt)s?[:/]|^wss?:|:.*@", text, re.IGNORECASE)
    return bool(url_like) and not os.path.exists(text)  # noqa: PTH110 (never raises)


def parse_url(url: str, default_ports: dict[str, int], what: str) -> Address:
    """No error repeats any part of `url`: in a mistyped one, any part may be the password."""
    scheme, separator, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if not separator or scheme not in default_ports:
        *others, last = (f"{name}://" for name in default_ports)
        raise EdgecapError(f"the {what} URL must start with {', '.join(others)} or {last}")
    login, _, location = rest.rpartition("@")
    if re.search(r"[@/?#]|%(?![0-9A-Fa-f]{2})", login):
        raise EdgecapError(
            f"the {what} URL is ambiguous: one of @ / ? # % comes before its last @; "
            "percent-encode it, or set username and password_file in the config"
        )
    try:
        parts = urlsplit(f"//{location}")
        host, port = parts.hostname, parts.port
        (host or "").encode("idna")
    except ValueError:
        host = port = None
    if not host or port == 0 or re.search(r"\s", host):
        raise EdgecapError(f"the {what} URL has a bad host or port; write {scheme}://HOST:PORT")
    username, has_password, password = login.partition(":")
    return Address(
        scheme=scheme,
        host=host,
        port=port or default_ports[scheme],
        path=parts.path + (f"?{parts.query}" if parts.query else ""),
        username=unquote(username) or None,
        password=unquote(password) if has_password else None,
    )
