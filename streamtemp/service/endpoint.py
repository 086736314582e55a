"""Where the service listens, and the token that it asks for."""

import os
import re
import socket
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from streamtemp.errors import SettingsError

TOKEN_VARIABLE = "STREAMTEMP_TOKEN"
_HOW_TO_MAKE = "python -c 'import secrets; print(secrets.token_urlsafe())'"


@dataclass(frozen=True)
class Endpoint:
    """An address to listen on, with the token that requests must carry, if any."""

    host: str
    port: int
    token: str | None = field(default=None, repr=False)

    @staticmethod
    def parse(listen: str, token_file: Path | None = None) -> "Endpoint":
        """From `8080`, `127.0.0.1:8080` or `[::1]:8080`. Any address but a loopback one needs a token."""
        parts = re.fullmatch(r"(?:(?:\[(.+)\]|([^:]*)):)?([0-9]{1,5})", listen)
        host = ((parts[1] or parts[2]) if parts else None) or "localhost"
        try:
            address = ip_address("127.0.0.1" if host == "localhost" else host)
        except ValueError:
            parts = None
        if not parts or int(parts[3]) > 65_535:
            raise SettingsError(f"--listen takes a port, or an IP address and port, not {listen!r}.")
        text = token_file.read_text("utf-8-sig", "replace") if token_file else os.environ.get(TOKEN_VARIABLE)
        token = checked_token(text, token_file or TOKEN_VARIABLE)
        if token is None and not address.is_loopback:
            raise SettingsError(
                f"Other machines can reach {address}, so it needs a token. "
                f"Set {TOKEN_VARIABLE} or give --token-file. This makes one: {_HOW_TO_MAKE}"
            )
        return Endpoint(str(address), int(parts[3]), token)

    def bind(self) -> socket.socket:
        """Open the listening socket."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise SettingsError(f"Cannot listen on port {self.port} of {self.host}: {cause}.") from error
        # asyncio does not set this on a socket that it is handed, and each answer would wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def checked_token(token: str | None, origin: object) -> str | None:
    """The token without blanks around it. `origin` says where it came from, in case it is too weak."""
    if token is not None and not re.fullmatch(r"[!-~]{16,}", token := token.strip()):
        raise SettingsError(
            f"The token in {origin} must be at least 16 ASCII characters, with no space. "
            f"This makes one: {_HOW_TO_MAKE}"
        )
    return token
