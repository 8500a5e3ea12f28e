"""`make check-bindings` holds the stand-in to NVIDIA's bindings. This checks that check."""

import enum

from tests.standin.conformance import differences


class Real:
    class Flag(enum.IntEnum):
        STRONG = 1

    size = property(lambda self: 0)
    limit = 4

    class _Compiled:
        """1. run(self: Context, stream: int, eager: bool = True) -> bool"""

    run = _Compiled()

    class _Cython:
        """copy(dst, size_t count)"""

    copy = _Cython()


def test_a_faithful_stand_in_passes():
    class Ours:
        class Flag(enum.Enum):
            STRONG = 1

        size = property(lambda self: 1)
        limit = 4

        def run(self, stream): ...
        def copy(dst, count): ...

    assert list(differences(Ours, Real, "api")) == []


def test_each_kind_of_difference_is_found():
    class Ours:
        class Flag(enum.Enum):
            STRONG = 0

        size = 1
        limit = 5

        def run(self, stream_handle): ...
        def copy(dst): ...
        def invented(self): ...

    found = [line.split()[0] for line in differences(Ours, Real, "")]
    assert found == [".Flag.STRONG", ".size", ".limit", ".run", ".copy", ".invented"]
