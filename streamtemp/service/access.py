"""Access control. It is decided from the headers, before any of a request's body is read."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from streamtemp.service.endpoint import TOKEN_VARIABLE

ASSETS = "/docs/assets"
_PUBLIC = re.compile(rf"/healthz|/openapi\.json|/docs|{ASSETS}/[\w.-]+")  # These tell nothing of the data.
_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_THIS_MACHINE = re.compile(r"(::ffff:)?127(\.[0-9]{1,3}){3}|::1")


class Access:
    """ASGI middleware that requires the token if there is one, and otherwise a loopback Host header.

    Any web page can point a name of its own at 127.0.0.1, and so read a local service through the browser
    of whoever opens it. Only the Host header reveals this, which is known as DNS rebinding.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, headers = self._app, Headers(scope=scope)
        try:
            if self._token is None and not _LOOPBACK.fullmatch(headers.get("host", "")):
                advice = f"To answer under other names, set {TOKEN_VARIABLE}."
                raise HTTPException(403, f"Ask for localhost or 127.0.0.1. {advice}")
            if self._token is not None and not _PUBLIC.fullmatch(scope["path"]):
                require_token(headers, self._token)
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive, send)


def holds_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), token.encode())


def require_token(headers: Headers, token: str) -> None:
    if not holds_token(headers, token):
        detail = "Send the token in a header: Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def require_own_machine(request: Request) -> None:
    """Refuse a request from another machine, or under a name that is not loopback. An application may listen widely."""
    peer = request.client.host if request.client else ""
    if not (_THIS_MACHINE.fullmatch(peer) and _LOOPBACK.fullmatch(request.headers.get("host", ""))):
        raise HTTPException(403, "Without a token, only this machine may write, by asking for localhost.")


def require_own_page(headers: Headers) -> None:
    """Refuse what a browser sends for a page from anywhere but this server. No page can forge these headers."""
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site is None:  # An old browser, or plain HTTP beyond loopback.
        allowed = origin is None or origin.partition("://")[2] == headers.get("host")
    else:
        allowed = site in ("same-origin", "none")
    if not allowed:
        raise HTTPException(403, "A web page may not write here. Send the request from your server.")
