"""Broker addresses and credentials. No message repeats a secret, or an address that might hold one."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from streamtemp.errors import InputError, SettingsError

_HOST = r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
_FORMS = {
    "KAFKA": (
        r"(?P<scheme>kafka)://(?P<hosts>[^/]+)/(?P<name>[\w.-]{1,249})/?",
        "kafka://HOST[:PORT][,HOST...]/TOPIC",
        9092,
    ),
    "REDIS": (
        r"(?P<scheme>rediss?)://(?P<hosts>[^/,]+)/(?P<name>[^?]+)(?:\?db=(?P<db>\d{1,9}))?",
        "redis://HOST[:PORT]/KEY[?db=N], or rediss:// for TLS",
        6379,
    ),
}


class Address(NamedTuple):
    """A parsed `kafka://` or `redis://` address. `name` is the topic or the key."""

    scheme: str
    servers: list[tuple[str, int]]
    name: str
    db: int

    @property
    def hosts(self) -> str:
        return ",".join(f"{host}:{port}" for host, port in self.servers)

    @staticmethod
    def parse(url: str, broker: str) -> "Address":
        pattern, form, default_port = _FORMS[broker]
        # A password may hold a slash, so an @ anywhere may end one.
        if "@" in url or re.search(r"[?&;](pass|pwd|user|sasl|token|secret)", url, re.IGNORECASE):
            raise InputError(
                "The address holds credentials, which anyone could see in the list of processes. Put them in "
                f"STREAMTEMP_{broker}_USERNAME and STREAMTEMP_{broker}_PASSWORD. In a key, write @ as %40."
            )
        unclear = InputError(f"The address is not of the form {form}.")
        if not (parts := re.fullmatch(pattern, url, re.IGNORECASE | re.ASCII)):
            raise unclear
        servers = []
        for server in parts["hosts"].split(","):
            host = re.fullmatch(_HOST, server, re.IGNORECASE | re.ASCII)
            if not host or not 0 < (port := int(host["port"] or default_port)) < 65_536:
                raise unclear
            servers.append((server.removesuffix(f":{host['port']}"), port))
        return Address(parts["scheme"].lower(), servers, parts["name"], int(parts.groupdict().get("db") or 0))


def credentials(broker: str) -> tuple[str | None, str | None]:
    """The user's name and password, from the environment or from the file that it names."""
    prefix = f"STREAMTEMP_{broker}_"
    password, filed = os.environ.get(prefix + "PASSWORD"), file_named_by(prefix + "PASSWORD_FILE")
    if password and filed is not None:
        raise SettingsError(f"{prefix}PASSWORD and {prefix}PASSWORD_FILE are both set. Unset one.")
    return os.environ.get(prefix + "USERNAME") or None, password or (filed or "").rstrip("\n") or None


def file_named_by(variable: str) -> str | None:
    """The text of the file whose path is in an environment variable, or None if that is not set."""
    if not (path := os.environ.get(variable)):
        return None
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:  # The variable may hold the secret itself by mistake.
        why = error.strerror if isinstance(error, OSError) else "It is not UTF-8 text"
        raise SettingsError(f"The file named by {variable} cannot be read. {why}.") from None


def redact(secrets: Iterable[str | None], text: str) -> str:
    """Hide secrets in a client's or a server's message, which may quote what it was sent."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
