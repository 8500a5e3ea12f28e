"""Audio as callers hold it, turned into mono float32."""

import numpy as np
from numpy.typing import ArrayLike

from edgecap.audio.pcm import Samples
from edgecap.errors import EdgecapError

MAX_CHANNELS = 32


def as_mono(audio: ArrayLike) -> Samples:
    """Floats have a full scale of 1, and integers that of their type."""
    try:
        samples = np.asarray(audio)
    except ValueError as error:
        raise EdgecapError(
            "The audio's rows differ in length. Give one array, or give chunks to Captioner.stream."
        ) from error
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise EdgecapError(
            f"Audio must be an array of numbers with one or two axes, not {type(audio).__name__} "
            f"of {samples.dtype} with shape {samples.shape}. For raw bytes, use numpy.frombuffer."
        )
    if samples.dtype.kind != "f":
        if samples.itemsize > 4:
            raise EdgecapError("64-bit integers have no full scale. Give int16, int32 or floats.")
        full_scale = np.float32(2 ** (8 * samples.itemsize - 1))
        samples = samples / full_scale - (samples.dtype.kind == "u")
    if samples.ndim == 2 and samples.size:
        channel_axis = 1 if samples.shape[1] <= MAX_CHANNELS else 0
        if samples.shape[channel_axis] > MAX_CHANNELS:
            raise EdgecapError(
                f"Audio of shape {samples.shape} has more than {MAX_CHANNELS} channels. "
                "Give one recording, as [samples] or [samples, channels]."
            )
        samples = samples.mean(axis=channel_axis, dtype=np.float32)
    return samples.astype(np.float32, copy=False).reshape(-1)
