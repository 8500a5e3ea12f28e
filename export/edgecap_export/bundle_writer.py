"""Puts a finished bundle on disk."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
import onnx

from edgecap.errors import EdgecapError
from edgecap.inference.bundle import (
    MANIFEST_NAME,
    Graph,
    GraphFile,
    Graphs,
    Manifest,
    Variant,
    encode_manifest,
)
from edgecap_trainer.storage import replacing

REPORT_NAME = "report.json"
_GRAPH_FILES = "*.*." + "[0-9a-f]" * 8 + ".onnx"


def to_graph(model: onnx.ModelProto, role: str, variant: str) -> Graph:
    """The checksum is in the name, so a new graph never overwrites one that is still in use."""
    data = model.SerializeToString(deterministic=True)
    digest = hashlib.sha256(data).hexdigest()
    return Graph(f"{role}.{variant}.{digest[:8]}.onnx", digest, data)


def to_variant(graphs: Graphs) -> Variant:
    return Variant(*(GraphFile(graph.name, graph.sha256) for graph in graphs))


def check_destination(folder: Path) -> None:
    """Refuse to replace some other program's manifest."""
    manifest = folder / MANIFEST_NAME
    if folder.exists() and not folder.is_dir():
        raise EdgecapError(f"{folder} is a file, and a bundle is a folder. Give another --out.")
    if manifest.exists() and not any(folder.glob(_GRAPH_FILES)):
        raise EdgecapError(f"{manifest} does not belong to a model bundle. Give another --out.")


def publish(folder: Path, manifest: Manifest, graphs: Iterable[Graph], report: object) -> None:
    """At every moment the folder holds the old bundle or the new one: the manifest decides."""
    files = {graph.name: graph.data for graph in graphs}
    added = [folder / name for name in files if not (folder / name).exists()]
    try:
        for name, data in files.items():
            _write(folder / name, data)
        _write(folder / MANIFEST_NAME, encode_manifest(manifest))
    except OSError:
        for path in added:
            path.unlink(missing_ok=True)
        raise
    _write(folder / REPORT_NAME, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    for path in folder.glob(_GRAPH_FILES):
        if path.name not in files:
            path.unlink()


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
