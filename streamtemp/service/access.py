"""Access control. It is decided from the headers, before any of a request's body is read."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from streamtemp.service.endpoint import TOKEN_VARIABLE

ASSETS = "/docs/assets"
_PUBLIC = re.compile(rf"/healthz|/openapi\.json|/docs|{ASSETS}/[\w.-]+")  # These tell nothing of the data.
_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)


class Access:
    """ASGI middleware that requires the token if there is one, and otherwise a loopback Host header.

    Any web page can point a name of its own at 127.0.0.1, and so read a local service through the browser
    of whoever opens it. Only the Host header reveals this, which is known as DNS rebinding.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._token is None:
            if _LOOPBACK.fullmatch(headers.get("host", "")):
                return None
            detail = f"Ask for localhost or 127.0.0.1. To answer under other names, set {TOKEN_VARIABLE}."
            return JSONResponse({"detail": detail}, 403)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        holds_token = scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        if holds_token or _PUBLIC.fullmatch(scope["path"]):
            return None
        detail = "Send the token in a header: Authorization: Bearer TOKEN"
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
