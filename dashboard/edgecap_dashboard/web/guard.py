"""What every request must pass: limits, the same origin, a login, and a role for any change."""

import base64
import hmac
import time
from collections import Counter
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgecap.errors import EdgecapError
from edgecap_dashboard.settings import Role, Settings, is_loopback

MAX_URL_BYTES = 4096
MAX_BODY_BYTES = 16_384
MAX_WRONG_LOGINS_A_MINUTE = 10


class Visitor(NamedTuple):
    # None where the dashboard has no logins.
    username: str | None
    role: Role


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._public_host = urlsplit(settings.url or "").netloc.lower()
        self._logins = _read_logins(settings)
        self._wrong_logins: Counter[str] = Counter()
        self._counted_minute = 0
        # A tile server may be named with a part that varies, so only its host is allowed.
        tiles = "{}://{}".format(*urlsplit(settings.map.tiles)[:2]) if settings.map.tiles else ""
        self._headers = {
            "Content-Security-Policy": f"default-src 'self'; img-src 'self' {tiles}; "
            "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "strict-origin-when-cross-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        request, app = Request(scope), self._app
        try:
            _check_size(request)
            # A load balancer asks without a login, and learns nothing but yes or no.
            if scope["path"] != "/healthz":
                self._check_origin(request)
                request.state.visitor = visitor = self._identify(request)
                if request.method not in ("GET", "HEAD") and visitor.role != "operator":
                    raise HTTPException(403, "only an operator can change things")
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive, send_with_headers)

    def _check_origin(self, request: Request) -> None:
        headers = request.headers
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # Another site can point its own name at 127.0.0.1, and would then count as our origin.
        if not self._logins and not is_loopback(name):
            raise HTTPException(403, "without logins, the dashboard answers only as localhost")
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower().partition("://")[2] not in (
            host,
            self._public_host or host,
        )
        followed_link = (
            request.method == "GET"
            and headers.get("sec-fetch-dest") == "document"
            and not request.scope["path"].startswith("/api/")
        )
        if foreign or (headers.get("sec-fetch-site", "").endswith("-site") and not followed_link):
            raise HTTPException(403, "another site's page may not use the dashboard")
        # No form can send JSON, and a script on another site would have to ask first.
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and kind != "application/json":
            raise HTTPException(415, "send the request with Content-Type: application/json")

    def _identify(self, request: Request) -> Visitor:
        if not self._logins:
            return Visitor(None, "operator")
        if (minute := int(time.monotonic() / 60)) != self._counted_minute:
            self._counted_minute, self._wrong_logins = minute, Counter()
        client = request.client.host if request.client else ""
        if self._wrong_logins[client] >= MAX_WRONG_LOGINS_A_MINUTE:
            raise HTTPException(429, "too many wrong logins; wait a minute", {"Retry-After": "60"})
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            for token, visitor in self._logins.items():
                if hmac.compare_digest(token, given.strip().encode()):
                    return visitor
            self._wrong_logins[client] += 1
        challenge = {"WWW-Authenticate": 'Basic realm="edgecap", charset="UTF-8"'}
        raise HTTPException(401, "log in with your username and password", challenge)


def _read_logins(settings: Settings) -> dict[bytes, Visitor]:
    logins = {}
    for user in settings.users:
        if not (password := user.read_password()):
            raise EdgecapError(f"the user {user.username} has no password; set password_file")
        token = base64.b64encode(f"{user.username}:{password}".encode(errors="surrogateescape"))
        logins[token] = Visitor(user.username, user.role)
    return logins


def _check_size(request: Request) -> None:
    if len(request.scope["path"]) + len(request.scope["query_string"]) > MAX_URL_BYTES:
        raise HTTPException(414, f"the address is over {MAX_URL_BYTES} bytes")
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "send the request with a Content-Length")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, f"the request is over {MAX_BODY_BYTES} bytes")
