"""What the dashboard's TOML file may hold."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import msgspec
import tzlocal
from msgspec import Meta

from edgecap.config import MqttConfig, Table, load_table
from edgecap.errors import EdgecapError
from edgecap.text.urls import Login, looks_like_url
from edgecap_dashboard import times

Hour = Annotated[int, Meta(ge=0, le=24)]
Port = Annotated[int, Meta(ge=1, le=65_535)]
WebAddress = Annotated[str, Meta(pattern=r"^https?://[\w.:\[\]-]+(/\S*)?\Z")]
Role = Literal["viewer", "operator"]


class Periods(Table, frozen=True, kw_only=True):
    """The local hour at which each starts."""

    day: Hour = 7
    evening: Hour = 19
    night: Hour = 23

    def __post_init__(self) -> None:
        if not self.day < self.evening < self.night < self.day + 24:
            raise ValueError("day, evening and night must start in that order; midnight is 24")


class User(Login, frozen=True, kw_only=True):
    role: Role = "viewer"

    def __post_init__(self) -> None:
        Login.__post_init__(self)
        if not self.username or ":" in self.username:
            raise ValueError("give each user a username, with no colon in it")


class NotifyConfig(Table, frozen=True, kw_only=True):
    urls: tuple[str, ...] = ()
    # The least time between two notifications to one address, in seconds.
    interval: Annotated[float, Meta(ge=0, le=86_400)] = 60.0


class MapConfig(Table, frozen=True, kw_only=True):
    tiles: WebAddress | None = None
    attribution: str = ""


class Settings(Table, frozen=True, kw_only=True):
    version: Literal[1] = 1
    name: str = "edgecap"
    timezone: str | None = None
    db: str | None = None
    retention_days: Annotated[float, Meta(ge=1, le=36_500)] | None = None
    silent_after: Annotated[float, Meta(ge=1, le=604_800)] = 300.0
    shared: bool = False
    host: str = "127.0.0.1"
    port: Port = 8790
    # The address that users open, where a proxy stands in front.
    url: WebAddress | None = None
    broker_host: str = "127.0.0.1"
    broker_port: Port | None = None
    mqtt: MqttConfig = MqttConfig()
    periods: Periods = Periods()
    users: tuple[User, ...] = ()
    notify: NotifyConfig = NotifyConfig()
    map: MapConfig = MapConfig()

    @property
    def zone(self) -> ZoneInfo:
        return times.find_zone(self.timezone or tzlocal.get_localzone_name() or "UTC")

    @property
    def database(self) -> str:
        base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
        return self.db or str(Path(base) / "edgecap" / "dashboard.sqlite")


def load_settings(path: str | None, overrides: dict[str, Any]) -> Settings:
    settings = load_table(Settings, path, overrides)
    if settings.db and not looks_like_url(settings.db):
        folder = Path(path).parent if path and "db" not in overrides else Path()
        file = folder / os.path.expanduser(settings.db)  # noqa: PTH111 (never raises)
        settings = msgspec.structs.replace(settings, db=str(file))
    for host in filter(None, (settings.host or "*", urlsplit(settings.url or "").hostname)):
        if not settings.users and not is_loopback(host):
            raise EdgecapError(
                f"anyone could use the dashboard at {host}, so it needs a login; "
                "add [[users]] with a username and a password_file to the --config file"
            )
    if len({user.username for user in settings.users}) < len(settings.users):
        raise EdgecapError("two users have the same username; give each their own")
    return msgspec.structs.replace(settings, timezone=settings.zone.key)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
