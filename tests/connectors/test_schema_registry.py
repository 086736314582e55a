"""Messages in Confluent's wire format, read by its client from a small registry on loopback."""

import base64
import io
import json
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from streamtemp.errors import InputError, SettingsError
from streamtemp_connectors.brokers.schema_registry import URL
from tests.connectors.brokers import until
from tests.connectors.logs import START, events
from tests.connectors.source_suite import collect

fastavro = pytest.importorskip("fastavro")

GUID = uuid.UUID(int=99)
PLAIN = {"src": "string", "dst": "string", "time": "long"}


def record(name, fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def prefix(number):
    return b"\0" + number.to_bytes(4)


def as_records(rows):
    return [dict(zip(PLAIN, row, strict=True)) for row in rows]


def as_json(rows, number=2):
    return [prefix(number) + json.dumps(row).encode() for row in as_records(rows)]


def as_avro(records, schema=None, start=b"\0\0\0\0\1"):
    for row in records:
        fastavro.schemaless_writer(body := io.BytesIO(), schema or record("Event", PLAIN), row)
        yield start + body.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server, self.path.partition("?")[0]
        if (
            registry.login
            and self.headers["Authorization"] != f"Basic {base64.b64encode(registry.login).decode()}"
        ):
            return self.answer(401, {"error_code": 401, "message": "Unauthorized"})
        if registry.is_down:
            return self.answer(503, {"error_code": 50003, "message": "No leader"})
        if path not in registry.pages:
            return self.answer(404, {"error_code": 40403, "message": "Schema not found"})
        return self.answer(200, registry.pages[path])

    def answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    """As the real one does, it leaves out the type of an Avro schema."""
    with HTTPServer(("127.0.0.1", 0), Handler) as registry:
        avro = {"schema": json.dumps(record("Event", PLAIN))}
        registry.login, registry.is_down = None, False
        registry.pages = {
            "/schemas/ids/1": avro,
            f"/schemas/guids/{GUID}": avro,
            "/schemas/ids/2": {"schemaType": "JSON", "schema": "{}"},
            "/schemas/ids/3": {"schemaType": "PROTOBUF", "schema": "message Event {}"},
        }
        threading.Thread(target=registry.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(URL, f"http://127.0.0.1:{registry.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield registry
        registry.shutdown()


def test_avro_json_and_plain_messages_give_the_same_events(topic, registry):
    topic.write(as_avro(as_records(events(5))))
    topic.write(as_json(events(10, 5)))
    topic.write([message[5:] for message in as_json(events(12, 10))] + [None])
    topic.write(
        as_avro(as_records(events(15, 12)), start=b""), headers={"__value_schema_id": b"\1" + GUID.bytes}
    )
    with topic.open() as source:
        outcome = collect(source, 16)
    assert (outcome.events, outcome.skipped) == (events(15), 1)


def test_avros_logical_types_unions_and_references_are_read(topic, registry):
    user = record("User", {"id": {"type": "string", "logicalType": "uuid"}})
    fields = {
        "user": "User",
        "item": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0}],
        "time": {"type": "long", "logicalType": "timestamp-millis"},
        "token": "bytes",
    }
    references = [{"name": "User", "subject": "user", "version": 1}]
    registry.pages["/schemas/ids/4"] = {
        "schema": json.dumps(record("Order", fields)),
        "references": references,
    }
    registry.pages["/subjects/user/versions/1"] = {
        "subject": "user",
        "id": 5,
        "version": 1,
        "schema": json.dumps(user),
    }
    times = [datetime.fromtimestamp(START + n / 4, UTC) for n in range(3)]
    rows = [{"user": {"id": GUID}, "item": Decimal(7), "time": time, "token": b"\xff"} for time in times]
    topic.write(as_avro(rows, record("Order", fields | {"user": user}), prefix(4)))
    with topic.open() as source:
        assert collect(source, 3).events == [(str(GUID), "7", START + n / 4) for n in range(3)]


def test_a_damaged_message_or_a_stray_schema_id_is_rejected_even_just_after_a_restart(topic, registry):
    topic.write(as_avro(as_records(events(5))))
    with topic.open() as source:
        position = collect(source, 5).position
    topic.write([prefix(77) + b"junk", prefix(1) + b"\x7f", bytes(9), *as_json(events(6, 5))])
    with topic.open(position=position) as source:
        outcome = collect(source, 4)
    assert (outcome.events, [reject.line for reject in outcome.rejects]) == (events(6, 5), [5, 6, 7])


def test_reading_waits_for_a_registry_that_is_down_and_loses_nothing(topic, registry, caplog):
    topic.write(as_avro(as_records(events(5))))
    with topic.open() as source:
        collect(source, 5)
        registry.is_down = True
        topic.write([*as_avro(as_records(events(7, 5))), *as_json(events(9, 7))])
        until(lambda: source.read() is None and not source.connected)
        registry.is_down = False
        assert collect(source, 4).events == events(9, 5)
    assert "the Schema Registry at http://127.0.0.1" in caplog.text


@pytest.mark.parametrize(
    ("number", "is_set", "cause"),
    [
        (1, False, f"written through a Schema Registry. Set {URL}"),
        (3, True, "holds Protobuf messages"),
        (77, True, "lacks schema 77"),
    ],
)
def test_the_first_message_that_cannot_be_read_names_the_cause(
    topic, registry, monkeypatch, number, is_set, cause
):
    if not is_set:
        monkeypatch.delenv(URL)
    topic.write([prefix(number) + b"\0\x08\x01"])
    with topic.open() as source, pytest.raises(InputError, match=cause):
        until(source.read)


def test_the_registrys_password_comes_from_the_environment_and_shows_nowhere(topic, registry, monkeypatch):
    registry.login = b"ann:hunter2"
    topic.write(as_json(events(5)))
    monkeypatch.setenv("STREAMTEMP_REGISTRY_USERNAME", "ann")
    monkeypatch.setenv("STREAMTEMP_REGISTRY_PASSWORD", "hunter3")
    with topic.open() as source, pytest.raises(InputError, match="STREAMTEMP_REGISTRY_PASSWORD") as refused:
        until(source.read)
    monkeypatch.setenv("STREAMTEMP_REGISTRY_PASSWORD", "hunter2")
    with topic.open() as source:
        position = collect(source, 5).position
    monkeypatch.setenv(URL, f"http://ann:hunter2@127.0.0.1:{registry.server_port}")
    with pytest.raises(SettingsError) as exposed:
        topic.open()
    assert "hunter" not in f"{position} {refused.value} {exposed.value}"
