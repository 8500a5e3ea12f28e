"""`edgecap build-engine`."""

from pathlib import Path

import click
import msgspec

from edgecap.cli.options import config_options, format_option
from edgecap.config import Config
from edgecap.errors import EdgecapError
from edgecap.text.printable import printable


@click.command()
@config_options("model", "precision", "window", "hop", "beam", "state-dir")
@click.option("--force", is_flag=True, help="Build even the engines that are in the cache.")
@format_option()
def build_engine(config: Config, force: bool, output_format: str) -> None:
    """Build this GPU's TensorRT engines ahead of the first start.

    Engines have fixed shapes, so give the settings that the node will use, best with --config.
    """
    from edgecap.inference.backends.base import BackendUnavailable
    from edgecap.inference.backends.tensorrt import TensorRTBackend

    state_dir = None if config.state_dir is None else Path(config.state_dir)
    try:
        backend = TensorRTBackend(state_dir, rebuild=force, must_save=True)
    except BackendUnavailable as error:
        raise EdgecapError(
            f"Engines cannot be built here: {error}. See docs/operating/jetson.md; "
            "a CPU needs no engines."
        ) from error
    click.echo(printable(backend.description), err=True)
    captioner = config.load_captioner(backend=backend)
    captioner.warm_up()
    for loaded in backend.engines.loaded.values():
        if output_format == "json":
            report = {
                "graph": loaded.graph,
                "precision": captioner.precision,
                "path": str(loaded.path),
                "bytes": loaded.size,
                "build_seconds": loaded.build_seconds,
            }
            click.echo(msgspec.json.encode(report))
        else:
            seconds = loaded.build_seconds
            origin = "cached" if seconds is None else f"built in {seconds:.0f} s"
            size = f"{loaded.size / 1e6:.1f} MB"
            click.echo(printable(f"{loaded.graph}: {origin}, {size}, {loaded.path}"))
