"""A node's settings: what the TOML file may hold, and how it is read."""

import difflib
import os
import re
import socket
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from edgecap.errors import EdgecapError
from edgecap.text import names
from edgecap.text.schedule import Schedule
from edgecap.text.urls import BROKER_PORTS, CAMERA_PORTS, Address, Login, looks_like_url, parse_url

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

if TYPE_CHECKING:
    from edgecap.audio.channels import Mixing
    from edgecap.captioner import Captioner

VERSION = 1
_MAX_FILE_BYTES = 1_000_000
_PATH_KEYS = {"state_dir", "path", "password_file", "ca_file", "cert_file", "key_file"}

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Score = Annotated[float, Meta(ge=0, le=1)]
ChannelNumber = Annotated[int, Meta(ge=1, le=1024)]
Sensitivity = Literal["low", "normal", "high"]
Group = Literal["construction", "traffic", "aircraft", "music", "voices", "dogs", "alarms"]
# TLS allows 255 bytes for the name of a protocol.
AlpnName = Annotated[str, Meta(pattern=r"^[!-~]{1,255}\Z")]


def _check_name(what: str, name: str | None) -> None:
    if name is not None and not names.is_safe(name):
        raise ValueError(f"the {what} name {name!r} cannot be part of a topic; {names.RULE}")


def _check_unique(what: str, given: list[str]) -> None:
    for name, count in Counter(given).items():
        if count > 1:
            raise ValueError(f"two {what} are named {name!r}; give each its own `name`")


def _zone_named(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'`timezone` must be a name such as "Europe/Paris", not {name!r}'
        ) from None


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the file. Unknown keys are refused."""


T = TypeVar("T", bound=Table)


class ModelConfig(Table, frozen=True, kw_only=True):
    """The arguments of `Captioner`, which checks their ranges."""

    path: str | None = None
    precision: Literal["auto", "int8", "fp16", "float"] = "auto"
    backend: Literal["auto", "onnx", "tensorrt"] = "auto"
    window: float = 10.0
    hop: float = 2.0
    beam: int = 3
    threads: int = 1
    min_confidence: Score | None = None
    steady: bool = True


class SourceConfig(Login, frozen=True, kw_only=True):
    input: str
    name: str | None = None
    # dB SPL = dBFS + calibration_db
    calibration_db: Annotated[float, Meta(ge=0, le=200)] | None = None
    channel: ChannelNumber | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        Login.__post_init__(self)
        _check_name("source", self.name)
        if self.ca_file is not None and not looks_like_url(self.input):
            raise ValueError("only an rtsps:// camera takes a ca_file")

    @property
    def is_microphone(self) -> bool:
        return _is_microphone(self.input)


class MqttConfig(Login, frozen=True, kw_only=True):
    url: str | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    client_id: str | None = None
    keepalive: Annotated[int, Meta(ge=1, le=65_535)] = 30
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    alpn: AlpnName | tuple[AlpnName, ...] = ()

    def __post_init__(self) -> None:
        Login.__post_init__(self)
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")

    @property
    def alpn_protocols(self) -> list[str]:
        return [self.alpn] if isinstance(self.alpn, str) else list(self.alpn)

    def address(self) -> Address:
        if self.url is None:
            raise EdgecapError("no broker is set; give --mqtt mqtt://HOST:PORT")
        return parse_url(self.url, BROKER_PORTS, "broker").with_login(self)


class OutboxConfig(Table, frozen=True, kw_only=True):
    max_mb: Annotated[float, Meta(ge=0.05, le=1_000_000)] = 500.0
    sync_interval: Seconds = 30.0
    drain_timeout: Annotated[float, Meta(ge=0, le=3600)] = 5.0


class PublishConfig(Table, frozen=True, kw_only=True):
    mode: Literal["every_hop", "on_change"] = "every_hop"
    heartbeat: Seconds = 60.0


class AlertConfig(Table, frozen=True, kw_only=True, omit_defaults=True):
    event: str | None = None
    group: Group | None = None
    name: str | None = None
    sensitivity: Sensitivity | None = None
    score: Annotated[float, Meta(ge=0.05, le=1)] | None = None
    duration: Annotated[float, Meta(ge=0, le=86_400)] | None = None
    release: Seconds = 6.0
    sources: tuple[str, ...] = ()
    hours: str | tuple[str, ...] = ()
    days: str | tuple[str, ...] = ()
    min_level_db: Annotated[float, Meta(ge=0, le=200)] | None = None
    min_level_dbfs: Annotated[float, Meta(ge=-120, le=0)] | None = None

    def __post_init__(self) -> None:
        _check_name("alert", self.name)
        if self.event is None and self.group is None:
            raise ValueError("missing key `event`, or `group` in its place")
        if self.event is not None and self.group is not None:
            raise ValueError("give `event` or `group`, not both")
        if self.sensitivity and (self.score, self.duration) != (None, None):
            raise ValueError("`sensitivity` takes the place of `score` and `duration`; give either")
        if None not in (self.min_level_db, self.min_level_dbfs):
            raise ValueError("give `min_level_db` or `min_level_dbfs`, not both")
        Schedule.parse(self.hours, self.days)

    @property
    def topic_name(self) -> str:
        return self.name or self.group or names.make_safe(str(self.event).lower(), "alert")


class HealthConfig(Table, frozen=True, kw_only=True):
    interval: Seconds = 60.0
    source_timeout: Annotated[float, Meta(ge=1, le=600)] = 10.0
    http_port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    http_host: str = "127.0.0.1"


class ControlConfig(Table, frozen=True, kw_only=True):
    enabled: bool = False


class HomeAssistantConfig(Table, frozen=True, kw_only=True):
    discovery: bool = False
    prefix: Annotated[str, Meta(pattern=r"^[\w-]+(/[\w-]+)*\Z")] = "homeassistant"


class Config(Table, frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1)] = VERSION
    node: str = msgspec.field(default_factory=lambda: names.make_safe(socket.gethostname(), "node"))
    state_dir: str | None = None
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    timezone: str | None = None
    channel: ChannelNumber | None = None
    model: ModelConfig = ModelConfig()
    sources: tuple[SourceConfig, ...] = (SourceConfig(input="mic"),)
    mqtt: MqttConfig = MqttConfig()
    outbox: OutboxConfig = OutboxConfig()
    publish: PublishConfig = PublishConfig()
    alerts: tuple[AlertConfig, ...] = ()
    health: HealthConfig = HealthConfig()
    control: ControlConfig = ControlConfig()
    home_assistant: HomeAssistantConfig = HomeAssistantConfig()

    def __post_init__(self) -> None:
        _check_name("node", self.node)
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both `latitude` and `longitude`, or neither")
        _zone_named(self.timezone)
        if not self.sources:
            raise ValueError("`sources` is empty; leave it out to use the microphone")
        _check_unique("sources", [source.name for source in self.sources if source.name])
        _check_unique("alerts", [alert.topic_name for alert in self.alerts])

    @property
    def zone(self) -> ZoneInfo | None:
        """None for this machine's own."""
        return _zone_named(self.timezone)

    @property
    def state_folder(self) -> Path:
        """Where the outbox lives. By default each node name has a folder of its own."""
        if self.state_dir is not None:
            return Path(self.state_dir)
        base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
        return Path(base) / "edgecap" / "nodes" / self.node

    def with_inputs(self, inputs: Sequence[str]) -> "Config":
        """Applies the SOURCE arguments of a command. One may name a configured source."""
        if not inputs:
            return self
        chosen = [source for text in inputs for source in self.sources_for(text)]
        left_out = {source.name for source in self.sources} - {source.name for source in chosen}
        alerts = tuple(
            msgspec.structs.replace(rule, sources=rest)
            for rule in self.alerts
            if (rest := tuple(name for name in rule.sources if name not in left_out))
            or not rule.sources
        )
        return msgspec.structs.replace(self, sources=tuple(dict.fromkeys(chosen)), alerts=alerts)

    def with_settings(self, settings: dict[str, Any]) -> "Config":
        """Applies what commands have set: `alerts`, and keys of [model]."""
        model = {key: value for key, value in settings.items() if key != "alerts"}
        alerts = self.alerts
        if "alerts" in settings:
            alerts = _validate(Config, {"alerts": settings["alerts"]}, "").alerts
        return msgspec.structs.replace(
            self, model=msgspec.structs.replace(self.model, **model), alerts=alerts
        )

    def sources_for(self, text: str) -> list[SourceConfig]:
        """The configured sources with that name, or with that input however it is spelled."""
        named = [source for source in self.sources if source.name == text]
        same = [source for source in self.sources if _is_same_input(source.input, text)]
        return named or same or [SourceConfig(input=text)]

    def mixing(self, source: SourceConfig) -> "Mixing":
        from edgecap.audio.channels import Mixing

        return Mixing(source.channel or self.channel, source.calibration_db is not None)

    def alerts_for(self, source: str) -> list[AlertConfig]:
        return [rule for rule in self.alerts if not rule.sources or source in rule.sources]

    def check_alert_sources(self, source_names: Sequence[str]) -> None:
        """There is a name for each of `sources`."""
        for rule in self.alerts:
            for unknown in set(rule.sources) - set(source_names):
                raise EdgecapError(
                    f"the alert {rule.topic_name} names the source {unknown!r}, "
                    f"but the sources are {', '.join(source_names)}"
                )
        for name, source in zip(source_names, self.sources, strict=True):
            for rule in self.alerts_for(name):
                if rule.min_level_db is not None and source.calibration_db is None:
                    raise EdgecapError(
                        f"the alert {rule.topic_name} has a `min_level_db`, but the source {name} "
                        "has no `calibration_db`; calibrate it, or use `min_level_dbfs`"
                    )

    def load_captioner(self, **overrides: Any) -> "Captioner":
        from edgecap.captioner import Captioner

        options = msgspec.structs.asdict(self.model) | overrides
        return Captioner(options.pop("path"), state_dir=self.state_dir, **options)


def load_config(path: str | Path | None = None, overrides: dict[str, Any] | None = None) -> Config:
    return load_table(Config, path, overrides)


def load_table(
    kind: type[T], path: str | Path | None = None, overrides: dict[str, Any] | None = None
) -> T:
    """Reads the file, if any, then applies `overrides`, keyed like "model.hop"."""
    settings = {} if path is None else _read_file(Path(path))
    _validate(kind, settings, f"{path}: ")
    for dotted_key, value in (overrides or {}).items():
        table, _, key = dotted_key.rpartition(".")
        target = settings.setdefault(table, {}) if table else settings
        if key.startswith("password"):
            for rival in ("password", "password_file", "password_env"):
                target.pop(rival, None)
        if dotted_key == "channel":
            for source in settings.get("sources", ()):
                source.pop("channel", None)
        # A shell leaves the ~ of --state-dir=~/x as it is, and so does a service's environment.
        target[key] = os.path.expanduser(value) if key in _PATH_KEYS else value  # noqa: PTH111
    return _validate(kind, settings, "")


def parse_value(key: str, text: str) -> Any:
    """A value as the file would hold it."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        raise EdgecapError(
            f"bad value for `{key}`: {text!r}; write it as in the config, with any text in quotes"
        ) from None


def _read_file(path: Path) -> dict[str, Any]:
    text = ""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
        if len(text) > _MAX_FILE_BYTES:
            raise EdgecapError(f"{path} is over 1 MB, too large for a config file")
        settings = tomllib.loads(text)
        _anchor_paths(settings, path.absolute().parent)
    except OSError as error:
        raise EdgecapError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeError:
        raise EdgecapError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise EdgecapError(f"{path} nests arrays or tables too deeply for a config") from None
    except ValueError as error:  # Also for a number of thousands of digits.
        raise EdgecapError(f"{path} is not valid TOML: {error}{_stray_mark(text, error)}") from None
    version = settings.get("version")
    if isinstance(version, int) and version > VERSION:
        raise EdgecapError(
            f"{path} has version {version}, and this edgecap reads up to {VERSION}; upgrade edgecap"
        )
    return settings


def _stray_mark(text: str, error: ValueError) -> str:
    """Names what a web page or a word processor left. The line itself may hold a password."""
    if place := re.search(r"at line (\d+), column (\d+)", str(error)):
        for mark in text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]:
            if mark == "`" or (not mark.isascii() and not mark.isalnum()):
                name = unicodedata.name(mark, "control character").lower()
                return f"; remove or retype the {name} there"
    return ""


def _anchor_paths(table: Any, folder: Path) -> None:
    """Makes paths relative to the config file, as a service has no useful working folder."""
    if isinstance(table, list):
        for item in table:
            _anchor_paths(item, folder)
    elif isinstance(table, dict):
        for key, value in table.items():
            if not isinstance(value, str):
                _anchor_paths(value, folder)
            elif key == "path" and names.is_safe(value) and not os.path.lexists(folder / value):
                continue  # The name of a pulled model.
            elif key in _PATH_KEYS or (key == "input" and is_file_input(value)):
                table[key] = str(folder / os.path.expanduser(value))  # noqa: PTH111 (never raises)


def is_file_input(text: str) -> bool:
    return text != "-" and not _is_microphone(text) and not looks_like_url(text)


def _is_same_input(one: str, other: str) -> bool:
    if is_file_input(one) and is_file_input(other):
        with suppress(OSError, ValueError):
            return Path(one).samefile(other)
    elif looks_like_url(one) and looks_like_url(other):
        with suppress(EdgecapError):
            return parse_url(one, CAMERA_PORTS, "camera") == parse_url(
                other, CAMERA_PORTS, "camera"
            )
    return one == other


def _is_microphone(text: str) -> bool:
    return text == "mic" or text.startswith("mic:")


def _validate(kind: type[T], settings: dict[str, Any], origin: str) -> T:
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        raise EdgecapError(origin + _explain(kind, str(error))) from None


def _explain(kind: type[Table], message: str) -> str:
    """Rewrites msgspec's message in the terms of the file."""
    problem, _, location = message.partition(" - at `$.")
    location = location.rstrip("`")
    expected = _type_at(kind, location)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = [field.encode_name for field in expected.fields]
        close = difflib.get_close_matches(unknown[1].lower(), keys, n=1)
        hint = f"did you mean `{close[0]}`?" if close else f"the keys there are {', '.join(keys)}"
        return f"unknown key `{f'{location}.' if location else ''}{unknown[1]}`; {hint}"
    for choice in getattr(expected, "types", [expected]):
        if isinstance(choice, msgspec.inspect.LiteralType):
            problem = "use one of " + ", ".join(f'"{value}"' for value in choice.values)
    problem = problem.replace("Object missing required field", "missing key").replace(" | null", "")
    problem = problem[0].lower() + problem[1:].replace("`object`", "`table`")
    return f"bad value for `{location}`: {problem}" if location else problem


def _type_at(kind: type[Table], location: str) -> Any:
    found: Any = msgspec.inspect.type_info(kind)
    for step in re.findall(r"\w+", location):
        if isinstance(found, msgspec.inspect.UnionType):
            break
        if step.isdigit():
            found = found.item_type
        else:
            found = next(field.type for field in found.fields if field.encode_name == step)
    return found
