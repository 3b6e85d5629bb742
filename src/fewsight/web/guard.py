"""Who may call, and with how much. Both servers sit behind this."""

import ipaddress
import secrets
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewsight.limits import MAX_REQUEST_BYTES

MOST_REQUESTS = 64
MOST_BYTES_IN_FLIGHT = 8 * MAX_REQUEST_BYTES
COOKIE = "fewsight_token"
POLICY = b"default-src 'self' 'unsafe-inline' data: blob:; frame-ancestors 'none'"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass
class Guard:
    app: ASGIApp
    token: str | None = None
    #: Whether the server listens beyond this machine, under names that it cannot know.
    public: bool = False
    _requests: int = 0
    _bytes: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        size = int(request.headers.get("content-length", 0))
        if refusal := self._check_caller(request) or self._check_load(request, size):
            return await refusal(scope, receive, send)

        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                extra = [
                    (b"content-security-policy", POLICY),
                    (b"cross-origin-resource-policy", b"same-origin"),
                ]
                message["headers"] = [*message.get("headers", []), *extra]
            await send(message)

        self._requests, self._bytes = self._requests + 1, self._bytes + size
        try:
            return await self.app(scope, receive, with_policy)
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - size

    def _check_caller(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self.public and not is_loopback(name):
            return _refuse(403, "This server answers only to localhost.")
        if origin is not None and origin.partition("://")[2] != host:
            return _refuse(403, "Requests from other sites are refused.")
        if not self.token or request.scope["path"] == "/health":
            return None
        if self._is_token(request.query_params.get("token")) and request.method == "GET":
            # Moved into a cookie, so that it leaves the address bar and the history.
            response = RedirectResponse("/")
            response.set_cookie(COOKIE, self.token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(COOKIE)):
            return None
        return _refuse(401, "Send `Authorization: Bearer TOKEN`, or open /?token=TOKEN.")

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())

    def _check_load(self, request: Request, size: int) -> Response | None:
        if "transfer-encoding" in request.headers:
            return _refuse(411, "Send a Content-Length header.")
        if size > MAX_REQUEST_BYTES:
            return _refuse(
                413, f"The request has {size:,} bytes; the limit is {MAX_REQUEST_BYTES:,}."
            )
        if self._requests >= MOST_REQUESTS or self._bytes + size > MOST_BYTES_IN_FLIGHT:
            return _refuse(503, "The server is busy. Try again shortly.", {"Retry-After": "1"})
        return None


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
