"""An RTSP camera: MediaMTX, fed by FFmpeg."""

import base64
import hashlib
import json
import subprocess
from pathlib import Path

from tests.rig import free_port, is_listening, wait_for

# MediaMTX takes such a password only as a hash, and refuses any login whose password has a colon.
PASSWORD = "p#ss@word/%1-marker"


class Camera:
    def __init__(
        self, program: str, folder: Path, recording: Path, tls: tuple[Path, Path] | None = None
    ) -> None:
        """`tls` is a certificate and its key, with which `tls_url` is served too."""
        self.port = free_port()
        self.url = f"rtsp://127.0.0.1:{self.port}/street"
        self.feed: subprocess.Popen[bytes] | None = None
        self._recording, self._log = recording, folder / "mediamtx.log"
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        users = [
            {"user": "feed", "pass": "feed", "permissions": [{"action": "publish"}]},
            {"user": "cam", "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
        ]
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": users,
            "paths": {"all_others": {}},
        }
        if tls:
            self.tls_url = f"rtsps://127.0.0.1:{(tls_port := free_port())}/street"
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{tls_port}",
                "rtspServerCert": str(tls[0]),
                "rtspServerKey": str(tls[1]),
            }
        config = folder / "mediamtx.yml"
        config.write_text(json.dumps(settings))
        with self._log.open("wb") as log:
            self.server = subprocess.Popen([program, config], stdout=log, cwd=folder)
        wait_for(lambda: is_listening(self.port), "mediamtx")

    def start_feed(self, *encoding: str) -> "Camera":
        feeds = self._log.read_text().count("is publishing")
        self.feed = subprocess.Popen(
            [
                *("ffmpeg", "-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1"),
                *("-i", str(self._recording), *(encoding or ("-c:a", "aac", "-ar", "44100"))),
                *("-f", "rtsp", "-rtsp_transport", "tcp", self.url.replace("//", "//feed:feed@")),
            ]
        )
        wait_for(lambda: self._log.read_text().count("is publishing") > feeds, "the feed")
        return self

    def stop_feed(self) -> None:
        if self.feed:
            self.feed.kill()
            self.feed.wait()

    def close(self) -> None:
        self.stop_feed()
        self.server.kill()
        self.server.wait()
