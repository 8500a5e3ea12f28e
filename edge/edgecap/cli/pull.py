"""`edgecap pull`."""

import shlex
from pathlib import Path

import click

from edgecap.cli.views.lines import print_line
from edgecap.errors import EdgecapError


@click.command()
@click.argument("name", default="ced-tiny")
@click.option(
    "--from", "source", type=Path, metavar="PATH", help="The tagger's ONNX file: no download."
)
@click.option("--out", type=Path, metavar="DIR", help="[default: NAME, in your data folder]")
@click.option("--commercial", is_flag=True, help="Use no weights with non-commercial terms.")
def pull(name: str, source: Path | None, out: Path | None, commercial: bool) -> None:
    """Build a truer model around a pretrained tagger.

    NAME is ced-tiny (the default), efficientat, or a TOML file that describes another tagger.
    """
    from edgecap.inference.bundle import pulled_bundles
    from edgecap.inference.bundle_writer import check_destination
    from edgecap.tools.pull import weights
    from edgecap.tools.pull.assembly import install
    from edgecap.tools.pull.description import read_description

    name, description = read_description(name)
    folder = out.expanduser() if out else pulled_bundles() / name
    check_destination(folder)
    if source:
        data = weights.read_local(source.expanduser(), description.hub)
    elif description.hub:
        data = weights.download(description.hub)
    else:
        raise EdgecapError(f"{name} is not on the model hub as ONNX; give its file with --from")
    manifest, captions = install(name, description, data, folder, commercial)
    print_line("Tried on known sounds:")
    for sound, caption in captions.items():
        print_line(f"  {sound:8} {caption or '(not sure)'}")
    print_line(f"Terms: {manifest.licence}")
    model = shlex.quote(str(folder) if out or Path(name).exists() else name)
    print_line(f"Installed in {folder}. Use it with: edgecap listen --model {model}")
