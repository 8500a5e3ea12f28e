import hashlib
import shutil
from pathlib import Path

import pytest

from edgecap.node import identity


@pytest.fixture
def boot(tmp_path, monkeypatch):
    """Starts a node on a board with that serial number and network address. Gives its id."""
    serial_file = tmp_path / "serial-number"
    monkeypatch.setattr(identity, "_DEVICE_FILES", [serial_file])
    monkeypatch.setattr(identity.socket, "gethostname", lambda: "pole")

    def start(serial, address, folder=tmp_path):
        serial_file.write_text(serial)
        monkeypatch.setattr(identity.uuid, "getnode", lambda: address)
        identity.save(found := identity.load("n1", folder), folder)
        return found.client_id

    return start


def test_an_upgraded_node_keeps_its_client_id_though_its_address_changes(boot, tmp_path):
    released = "edgecap-n1-" + hashlib.sha256(f"7 pole {tmp_path!a}".encode()).hexdigest()[:8]
    assert [boot("a", 7), boot("a", 8)] == [released, released]


def test_a_cloned_card_or_a_copied_folder_gets_an_id_of_its_own(boot, tmp_path):
    first = boot("a", 7)
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / identity.FILE_NAME, copy)
    assert len({first, boot("a", 7, copy), boot("b", 8)}) == 3


def test_a_damaged_file_is_replaced(boot, tmp_path):
    (tmp_path / identity.FILE_NAME).write_bytes(bytes(50))
    assert boot("a", 7) == boot("a", 8)


def test_a_file_of_version_1_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_DEVICE_FILES", [])
    monkeypatch.setattr(Path, "absolute", lambda _: Path("/var/lib/edgecap"))
    shutil.copy(Path(__file__).with_name("identity_v1.json"), tmp_path / identity.FILE_NAME)
    found = identity.load("n1", tmp_path)
    assert (found.client_id, found.entities) == ("edgecap-n1-0a1b2c3d", {"mic__level": "sensor"})
