"""Answers the installer's questions with edgecap's own readers. Runs in the installed environment.

backend CONFIG            prints the config's backend
model CONFIG              prints the config's model path, or nothing for the shipped model
check CONFIG BUNDLE NAME  fails unless the backend NAME could run BUNDLE with this config
"""

import sys

from edgecap.config import load_config
from edgecap.errors import EdgecapError


def check(bundle: str, backend: str, precision: str) -> None:
    try:
        from edgecap.inference.backends import choose_precision
        from edgecap.inference.backends.onnx import OnnxBackend
        from edgecap.inference.backends.tensorrt import TensorRTBackend
        from edgecap.inference.bundle import load_bundle
    except ImportError:
        raise EdgecapError("the installed edgecap is too old; leave --skip-packages out") from None
    runner = OnnxBackend if backend == "onnx" else TensorRTBackend
    choose_precision(runner, precision, load_bundle(bundle).manifest.variants)


def main(question: str, config: str, bundle: str = "", backend: str = "") -> None:
    settings = load_config(config).model
    if question == "backend":
        print(settings.backend)
    elif question == "model":
        print(settings.path or "")
    else:
        check(bundle, backend, settings.precision)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except EdgecapError as error:
        sys.exit(f"install.sh: error: {error}")
