"""The sound track of an RTSP camera."""

import av

from edgecap.audio.decoding import decode, open_container
from edgecap.audio.sources.base import BLOCK_SECONDS, Blocks, Source
from edgecap.config import SourceConfig
from edgecap.errors import EdgecapError
from edgecap.text import names
from edgecap.text.urls import CAMERA_PORTS, parse_url

# After this many, a new connection is more likely to help than reading on.
_BAD_PACKETS_ALLOWED = 100
_OPTIONS = {
    "rtsp_transport": "tcp",
    # The camera then sends no video, which is nearly all of its traffic.
    "allowed_media_types": "audio",
    "analyzeduration": "500000",
}


class Camera(Source):
    live = True

    def __init__(self, entry: SourceConfig, timeout: float) -> None:
        self._login, self._timeout = entry, timeout
        self._address = parse_url(entry.input, CAMERA_PORTS, "camera")
        # A missing password file is a fault of the config, so it is found at the start.
        self._address.with_login(entry)
        super().__init__(names.make_safe(self._address.host, "camera"), str(self._address))

    def blocks(self) -> Blocks:
        url = self._address.with_login(self._login).url_with_secrets()
        try:
            with open_container(url, options=_OPTIONS, timeout=self._timeout) as container:
                tracks = container.streams.audio
                if not tracks or tracks[0].codec_context is None:
                    raise EdgecapError(
                        f"{self._address} sends no audio that can be decoded; "
                        "switch on the camera's microphone"
                    )
                yield from decode(container, BLOCK_SECONDS, _BAD_PACKETS_ALLOWED)
            cause = "ended the stream"
        except av.FFmpegError as error:
            cause = self._explain(error)
        # Raised out here, because FFmpeg's error holds the URL with its password.
        raise EdgecapError(f"{self._address} {cause}")

    def _explain(self, error: av.FFmpegError) -> str:
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            return "refused the login; check the user name and the password"
        if isinstance(error, av.HTTPNotFoundError):
            return "has no stream at that path"
        if isinstance(error, av.ExitError | TimeoutError):
            return f"sent no audio for {self._timeout:g} s"
        if isinstance(error, av.InvalidDataError):
            return "does not answer, or has no audio stream at that path"
        return f"cannot be read: {error.strerror}"
