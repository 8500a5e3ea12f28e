"""What a node remembers of itself between runs, in its state folder."""

import hashlib
import logging
import socket
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from edgecap import messages
from edgecap.node import state_folder

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "identity.json"
# A board's serial number comes first, since a cloned card has the same machine id.
_DEVICE_FILES = ("/sys/firmware/devicetree/base/serial-number", "/etc/machine-id")


class Identity(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    # Tells the node that wrote the file from one that was given a copy of it.
    owner: str
    # Being the same after a restart, it replaces the dead session, whose will would come later.
    client_id: str
    # The platform of each entity that Home Assistant was ever told of.
    entities: dict[str, str] = {}


def load(node: str, folder: Path) -> Identity:
    owner = _digest(f"{_device()!r} {node} {folder.absolute()}")
    with suppress(OSError, *messages.MALFORMED):
        stored = msgspec.json.decode((folder / FILE_NAME).read_bytes(), type=Identity)
        if stored.owner == owner:
            return stored
    # Release 0.1 worked this out at every start. Brokers' access rules may name the result.
    device = f"{uuid.getnode()} {socket.gethostname()} {folder.absolute()!a}"
    return Identity(owner=owner, client_id=f"edgecap-{node}-{_digest(device)}")


def save(identity: Identity, folder: Path) -> None:
    path, text = folder / FILE_NAME, messages.encode(identity)
    with suppress(OSError):
        if path.read_bytes() == text:
            return
    try:
        state_folder.write_durably(path, text)
    except OSError as error:
        log.warning("cannot write %s (%s); the client id may change", path, error.strerror)


def _device() -> bytes:
    for name in _DEVICE_FILES:
        with suppress(OSError):
            if found := Path(name).read_bytes():
                return found
    return b""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
