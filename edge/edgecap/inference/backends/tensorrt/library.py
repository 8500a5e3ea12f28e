"""Loads TensorRT, and turns what it logs into the causes of our errors."""

import logging
import re
from collections import deque
from functools import cache
from importlib import import_module
from typing import Any

from edgecap.inference.backends.base import BackendUnavailable
from edgecap.inference.backends.tensorrt.cuda import GpuError

MIN_VERSION = (10, 3)

log = logging.getLogger(__name__)


class Library:
    """The `tensorrt` module as `api`, with the one logger that it allows a process."""

    def __init__(self, api: Any) -> None:
        self.api = api
        self.version: str = api.__version__
        self._errors: deque[str] = deque(maxlen=3)
        errors, severities = self._errors, api.ILogger.Severity

        class Logger(api.ILogger):
            def log(self, severity: Any, message: str) -> None:
                log.debug("%s", message)
                if severity in (severities.INTERNAL_ERROR, severities.ERROR):
                    errors.append(message)

        self.logger = Logger()

    def failure(self, action: str, *causes: object) -> GpuError:
        """TensorRT returns only None or False, and tells the logger why."""
        details = "; ".join(map(str, [*causes, *self._errors])) or "no reason given"
        self.forget_errors()
        return GpuError(f"TensorRT {self.version} could not {action} ({details})")

    def forget_errors(self) -> None:
        self._errors.clear()


_library_for = cache(Library)


def load_library() -> Library:
    try:
        api = import_module("tensorrt")
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorrt":
            raise BackendUnavailable("TensorRT is not installed") from error
        raise BackendUnavailable(f"TensorRT does not load ({error})") from error
    # A stray folder named tensorrt imports as an empty package.
    if not hasattr(api, "__version__"):
        raise BackendUnavailable("TensorRT is not installed")
    if tuple(map(int, re.findall(r"\d+", api.__version__))) < MIN_VERSION:
        raise BackendUnavailable(
            f"TensorRT {api.__version__} is older than 10.3, which JetPack 6.1 brings"
        )
    return _library_for(api)
