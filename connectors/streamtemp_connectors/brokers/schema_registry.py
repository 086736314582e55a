"""Decode Kafka messages that were written through a Confluent Schema Registry.

Such a message starts with a zero byte and its schema's id in four bytes, or else names its schema in a header.
"""

import json
import os
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

from streamtemp.errors import InputError, SettingsError, require
from streamtemp_connectors.brokers.address import credentials, redact

if TYPE_CHECKING:
    from confluent_kafka import Message

URL = "STREAMTEMP_REGISTRY_URL"
TIMEOUT = 2.0  # seconds
_HEADER = "__value_schema_id"


class RegistryDownError(Exception):
    """The registry does not answer just now."""


class SchemaRegistry:
    """Turns a topic's Avro and JSON Schema messages into plain JSON, and leaves other messages as they are.

    `known` is the prefix, in hex, of a schema that the registry has given before. It is kept in the position.
    """

    def __init__(self, topic: str, known: str = "") -> None:
        self._topic, self.known = topic, known
        self._url = os.environ.get(URL, "")
        if self._url and ("@" in self._url or not self._url.startswith(("http://", "https://"))):
            raise SettingsError(
                f"{URL} must be like https://registry:8081. Put any credentials in "
                "STREAMTEMP_REGISTRY_USERNAME and STREAMTEMP_REGISTRY_PASSWORD."
            )
        self._login = credentials("REGISTRY")
        self._formats: dict[bytes, str | None] = {}

    def decode(self, message: "Message") -> bytes | None:
        """A message's value. One that does not fit its schema is returned as it came, to be rejected."""
        if not (value := message.value()):
            return value
        prefix: Any = dict(headers).get(_HEADER) if (headers := message.headers()) else None
        if prefix and len(prefix) in (5, 17):
            body = value
        elif value.startswith(b"\0\0") and len(value) > 5 and any(value[2:5]):
            prefix, body = value[:5], value[5:]
        else:
            return value
        if not self._url:
            if body is value and value.startswith(b'{"'):  # JSON needs no schema.
                return value
            raise InputError(
                f"{self._topic} holds messages that were written through a Schema Registry. "
                f"Set {URL} to its address."
            )
        if prefix not in self._formats:
            self._formats[prefix] = self._format(prefix)
        match self._formats[prefix]:
            case "JSON":
                return body
            case "AVRO":
                return self._from_avro(prefix + body) or value
            case None:
                return value
            case other:
                raise InputError(
                    f"{self._topic} holds {other.title()} messages, which cannot be read. Use Avro or JSON."
                )

    @cached_property
    def _client(self) -> Any:
        settings: dict[str, Any] = {"url": self._url, "timeout": TIMEOUT, "max.retries": 0}
        if any(self._login):
            settings["basic.auth.user.info"] = ":".join(part or "" for part in self._login)
        return require("confluent_kafka.schema_registry", "kafka").SchemaRegistryClient(settings)

    @cached_property
    def _avro(self) -> Any:
        return require("confluent_kafka.schema_registry.avro", "kafka").AvroDeserializer(self._client)

    def _format(self, prefix: bytes) -> str | None:
        """A schema's format, or None if it is missing from a registry that has the topic's other schemas."""
        if schema := self._schema(prefix):
            self.known = prefix.hex()
            return str(schema.schema_type or "AVRO")
        if self.known and self._schema(bytes.fromhex(self.known)):
            return None
        raise InputError(
            f"The Schema Registry at {self._url} lacks schema {_name(prefix)}, which {self._topic} uses. "
            f"Check {URL}."
        )

    def _schema(self, prefix: bytes) -> Any:
        """A schema, or None if there is none. It and those it refers to are then in the client's cache."""
        client, name = self._client, _name(prefix)
        try:
            schema = client.get_schema(name) if isinstance(name, int) else client.get_schema_by_guid(name)
            references = list(schema.references or ())
            for reference in references:
                referred = client.get_version(reference.subject, reference.version, deleted=True)
                references += referred.schema.references or ()
        except Exception as error:  # The client passes on its HTTP library's errors.
            status, said = getattr(error, "http_status_code", 0), redact(self._login[1:], str(error))
            if status == 404:
                return None
            if status in (401, 403) or "CERTIFICATE_VERIFY_FAILED" in said:
                raise InputError(
                    f"The Schema Registry at {self._url} cannot be used: {said}. Check "
                    "STREAMTEMP_REGISTRY_USERNAME, STREAMTEMP_REGISTRY_PASSWORD and SSL_CERT_FILE."
                ) from None
            raise RegistryDownError(f"the Schema Registry at {self._url} does not answer ({said})") from None
        return schema

    def _from_avro(self, framed: bytes) -> bytes | None:
        deserialize = self._avro
        try:
            record = deserialize(framed)
        except Exception:  # A damaged body can fail in any way.
            return None
        if isinstance(record, str | bytes):  # The schema only wraps a line of text.
            return record.encode() if isinstance(record, str) else record
        return json.dumps(record, default=_as_text).encode()


def _name(prefix: bytes) -> int | str:
    """A schema's id, or its GUID."""
    return int.from_bytes(prefix[1:]) if len(prefix) == 5 else str(UUID(bytes=prefix[1:]))


def _as_text(value: Any) -> str:
    """Avro's values that JSON lacks: times, bytes, decimals and UUIDs."""
    if isinstance(value, date):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)
