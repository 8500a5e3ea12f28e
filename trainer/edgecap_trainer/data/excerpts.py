"""The start of a recording, without decoding the rest."""

from contextlib import closing
from pathlib import Path

import numpy as np

from edgecap.audio.decoding import read_chunks
from edgecap.inference.features import Floats, FrontEnd


def read_start(path: Path, front_end: FrontEnd, limit: int) -> Floats:
    """Up to `limit` samples, and enough for one row of features."""
    pieces, count = [], 0
    with closing(read_chunks(path, front_end.sample_rate)) as chunks:
        for chunk in chunks:
            pieces.append(chunk)
            if (count := count + len(chunk)) >= limit:
                break
    padding = np.zeros(max(front_end.window_samples - count, 0), np.float32)
    return np.concatenate([*pieces, padding])[:limit]
