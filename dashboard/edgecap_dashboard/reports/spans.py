"""How much of each slot of time a sound took up."""

from typing import Any

import numpy as np

from edgecap_dashboard import times
from edgecap_dashboard.store.measurements import Floats


def seconds_between(edges_ms: Any, starts_ms: Floats, ends_ms: Floats) -> Floats:
    """The seconds of the spans that lie between each two neighbouring edges."""
    origin = edges_ms[0]

    def time_since(moments: Floats) -> Floats:
        """At each edge, the sum of the time that has passed since each of the moments."""
        moments = np.sort(moments - origin)
        passed = np.searchsorted(moments, edges_ms - origin)
        return passed * (edges_ms - origin) - np.append(0, moments.cumsum())[passed]

    return np.diff(time_since(starts_ms) - time_since(ends_ms)) / times.SECOND
