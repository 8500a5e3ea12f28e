"""What the runtime asks of a backend: buffers, and graphs bound to them once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from edgecap.inference.bundle import Graph


class BackendUnavailable(Exception):
    """This machine cannot run the backend. The message says why, in a few words."""


@dataclass(eq=False)
class Buffer:
    """A tensor at a fixed address. A backend with its own memory adds that in a subclass."""

    host: NDArray[Any]


@dataclass(frozen=True)
class Program:
    """A graph bound to its buffers."""

    # Uploads, executes, downloads and waits.
    run: Callable[[], None]
    # Every output of the graph.
    outputs: Mapping[str, Buffer]


class Backend(ABC):
    """Runs ONNX graphs. Calls may come from any thread, but never two at a time."""

    name: ClassVar[str]
    # The bundle variant that it runs for each precision, in the order that "auto" tries them.
    variants: ClassVar[Mapping[str, str]]
    # True if each new input shape is costly, so that the runtime should pad instead.
    pins_shapes: ClassVar[bool]

    def load(self, graph: Graph) -> Graph:
        """What `bind` will need of a graph. Keeping only that may save memory."""
        return graph

    @abstractmethod
    def allocate(self, initial: NDArray[Any]) -> Buffer:
        """A buffer that holds a copy of `initial`, on the host and on the device."""

    @abstractmethod
    def bind(
        self,
        graph: Graph,
        inputs: Mapping[str, Buffer],
        outputs: Mapping[str, Buffer] | None = None,
        *,
        upload: Collection[str] = (),
        download: Collection[str] = (),
    ) -> Program:
        """Fix a graph's shapes to those of `inputs`, and allocate the outputs that are not given.

        Each run reads the inputs named in `upload` from the host, and leaves the outputs named in
        `download` there; a name that the graph lacks is ignored. Other tensors stay on the device.
        One graph may be bound many times, and programs may share buffers. Binding may run the
        graph once.
        """
