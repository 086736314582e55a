import json
import logging
import shutil
import subprocess
import uuid

import pytest

from streamtemp.errors import InputError
from streamtemp_connectors import redis as connector
from streamtemp_connectors.live import open_live
from streamtemp_connectors.options import ReadOptions
from tests.connectors.brokers import free_port, frozen, redis_server, until
from tests.connectors.logs import START, drain, events
from tests.connectors.source_suite import SourceSuite, as_text, collect

redis = pytest.importorskip("redis")


class Stream:
    def __init__(self, port, **client):
        self.key, self.client = (
            f"events:{uuid.uuid4().hex}",
            redis.Redis("127.0.0.1", port, protocol=2, **client),
        )
        self.url = f"redis://127.0.0.1:{port}/{self.key}"

    def write(self, records):
        return [self.client.xadd(self.key, {"data": record}) for record in records]

    def open(self, options=None, position=None):
        return open_live([self.url], options or ReadOptions(), position)

    def position_after(self, rows):
        self.write(as_text(rows))
        with self.open() as source:
            return collect(source, len(rows)).position


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as process:
        yield process


@pytest.fixture
def feed(server):
    return Stream(server.port)


@pytest.fixture(params=[4, 5000], ids=["in many reads", "in one read"])
def batch(request, monkeypatch):
    monkeypatch.setattr(connector, "BATCH", request.param)


class TestRedis(SourceSuite):
    pass


def test_a_reject_is_placed_by_its_id(feed):
    feed.write(as_text(events(5)))
    (name,) = feed.write([b"junk"])
    with feed.open() as source:
        (reject,) = collect(source, 6).rejects
    assert name in dict(feed.client.xrange(reject.file, reject.line, reject.line))


def test_an_entrys_fields_are_its_columns(server):
    feed = Stream(server.port, db=3)
    feed.url += "?db=3"
    for n in range(3):
        feed.client.xadd(feed.key, {"user": f"u{n}", "item": "007", "time": START + n})
    with feed.open() as source:
        assert collect(source, 3).events == [(f"u{n}", "007", START + n) for n in range(3)]
        assert source.two_kinds


@pytest.mark.usefixtures("batch")
@pytest.mark.parametrize(("kept", "lost"), [(35, 0), (30, 0), (29, 1), (8, 22), (0, 30)])
def test_trimmed_entries_are_reported_and_counted_if_they_were_unread(feed, caplog, kept, lost):
    position = feed.position_after(events(10))
    feed.write(as_text(events(40, 10)))
    feed.client.xtrim(feed.key, maxlen=kept, approximate=False)
    with feed.open(position=position) as source:
        outcome = drain(source)
    assert (outcome.events, outcome.position["lost"]) == (events(40, 10 + lost), lost)
    assert caplog.text.count(f"{lost} unread entries are lost") == bool(lost)

    feed.write(as_text(events(41, 40)))
    with feed.open(position=outcome.position) as source:
        assert collect(source, 1).position["lost"] == lost


@pytest.mark.usefixtures("batch")
def test_deleted_entries_count_as_lost_only_if_they_were_unread(feed):
    position = feed.position_after(events(10))
    read, unread = [name for name, _ in feed.client.xrange(feed.key)], feed.write(as_text(events(30, 10)))
    feed.client.xdel(feed.key, read[3], read[9], unread[2], unread[-1])
    with feed.open(position=position) as source:
        outcome = drain(source)
    assert (outcome.rows, outcome.position["lost"]) == (18, 2)


@pytest.mark.usefixtures("batch")
def test_what_was_trimmed_before_the_first_start_is_no_loss(feed):
    feed.write(as_text(events(30)))
    feed.client.xtrim(feed.key, maxlen=10, approximate=False)
    with feed.open() as source:
        assert collect(source, 10).position["lost"] == 0


def test_a_stream_that_was_made_anew_is_reported_and_read(feed, caplog):
    position = feed.position_after(events(10))
    feed.client.delete(feed.key)
    feed.write(as_text(events(13, 10)))
    with feed.open(position=position) as source:
        assert collect(source, 3).events == events(13, 10)
    assert caplog.text.count("made anew") == 1


def test_ids_that_start_again_are_refused_rather_than_passed_over(feed):
    feed.client.xadd(feed.key, {"data": as_text(events(1))[0]}, id="50-0")
    with feed.open() as source:
        collect(source, 1)
        feed.client.delete(feed.key)
        feed.client.xadd(feed.key, {"data": as_text(events(2))[1]}, id="1-0")
        with pytest.raises(InputError, match="up to id 50-0"):
            source.read()


def test_a_missing_key_is_waited_for_and_another_type_is_refused(feed, caplog):
    with feed.open() as source:
        assert source.read() is source.read() is None
        assert caplog.text.count("does not exist yet") == 1
        feed.client.set(feed.key, "text")
        with pytest.raises(InputError, match="is not a stream"):
            source.read()


def test_reading_goes_on_after_the_server_is_killed_and_restarted(tmp_path, caplog):
    durable = ("--appendonly", "yes", "--appendfsync", "always")
    with redis_server(tmp_path, *durable) as server:
        feed = Stream(server.port)
        source = feed.open()
        feed.write(as_text(events(5)))
        collect(source, 5)
        feed.write(as_text(events(9, 5)))
    with source:
        assert source.read() is source.read() is None
        assert not source.connected
        with redis_server(tmp_path, *durable, port=server.port):
            assert collect(source, 4).events == events(9, 5)
            assert source.connected
    assert caplog.text.count("will keep trying") == caplog.text.count("Reached redis://") == 1


def test_a_server_that_does_not_answer_is_not_idle(feed, server, monkeypatch):
    monkeypatch.setattr(connector, "TIMEOUT", 0.2)
    feed.write(as_text(events(5)))
    with feed.open() as source:
        collect(source, 5)
        feed.write(as_text(events(9, 5)))
        with frozen(server):
            assert source.read() is None
            assert not source.connected
        assert collect(source, 4).events == events(9, 5)


def test_a_read_only_user_gets_in_and_the_password_shows_nowhere(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with redis_server(tmp_path, "--requirepass", "admin") as server:
        feed = Stream(server.port, password="admin")
        rights = ["+xinfo", "+xrange"]
        feed.client.execute_command("ACL", "SETUSER", "ann", "on", ">hunter2", f"~{feed.key}", *rights)
        feed.write(as_text(events(5)))
        with feed.open() as source, pytest.raises(InputError, match="STREAMTEMP_REDIS_PASSWORD"):
            source.read()

        monkeypatch.setenv("STREAMTEMP_REDIS_USERNAME", "ann")
        monkeypatch.setenv("STREAMTEMP_REDIS_PASSWORD_FILE", str(secret := tmp_path / "secret"))
        secret.write_text("hunter3\n")
        with feed.open() as source, pytest.raises(InputError, match="refused us") as error:
            source.read()

        secret.write_bytes(b"hunter2\r\n")
        with feed.open() as source:
            position = collect(source, 5).position
    assert "hunter" not in json.dumps(position) + caplog.text + str(error.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_stops_until_the_server_is_trusted_and_has_the_certificate_it_wants(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    port = free_port()
    tls = f"--tls-port {port} --tls-cert-file cert --tls-key-file key --tls-ca-cert-file cert"
    with redis_server(tmp_path, *tls.split()) as server:
        feed = Stream(server.port)
        feed.write(as_text(events(5)))
        feed.url = f"rediss://127.0.0.1:{port}/{feed.key}"
        for cause, variable, file in [
            ("certificate verify failed", "SSL_CERT_FILE", "cert"),
            ("wants a client certificate", connector.CERTIFICATE, "cert"),
            (connector.KEY, connector.KEY, "key"),
        ]:
            with feed.open() as source, pytest.raises(InputError, match=cause):
                source.read()
            monkeypatch.setenv(variable, str(tmp_path / file))
        with feed.open() as source:
            assert len(until(source.read).events) == 5
    with feed.open() as source:  # A server that is not up yet is waited for.
        assert source.read() is None


def test_a_server_that_is_out_of_memory_is_still_read(tmp_path):
    with redis_server(tmp_path) as server:
        feed = Stream(server.port)
        feed.write(as_text(events(5)))
        feed.client.config_set("maxmemory", 1)
        with feed.open() as source:
            assert collect(source, 5).events == events(5)


def test_a_cluster_that_is_down_is_waited_for_and_a_redirect_names_the_node(tmp_path, caplog):
    (tmp_path / "other").mkdir()
    cluster, bus = ("--cluster-enabled", "yes", "--cluster-port"), free_port()
    with (
        redis_server(tmp_path / "other", *cluster, bus) as other,
        redis_server(tmp_path, *cluster, free_port()) as server,
    ):
        feed = Stream(server.port)
        with feed.open() as source:
            assert source.read() is None and "will keep trying" in caplog.text
            Stream(other.port).client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16_383)
            feed.client.execute_command("CLUSTER MEET", "127.0.0.1", other.port, bus)
            with pytest.raises(InputError, match=f"Name 127.0.0.1:{other.port} instead"):
                until(source.read)


def test_any_other_refusal_stops_with_the_servers_words(tmp_path):
    with redis_server(tmp_path, "--rename-command", "XINFO", "") as server:
        feed = Stream(server.port)
        for query, words in (("", "unknown command"), ("?db=99", "DB index is out of range")):
            feed.url += query
            with feed.open() as source, pytest.raises(InputError, match=words):
                source.read()


@pytest.mark.usefixtures("batch")
def test_entries_added_and_trimmed_between_two_requests_are_counted_right(feed, monkeypatch):
    position = feed.position_after(events(10))
    feed.write(as_text(events(20, 10)))
    with feed.open(position=position) as source:
        ask = source._client.xrange

        def overtaken(*arguments):
            monkeypatch.setattr(source._client, "xrange", ask)
            feed.write(as_text(events(25, 20)))
            feed.client.xtrim(feed.key, maxlen=12, approximate=False)
            return ask(*arguments)

        monkeypatch.setattr(source._client, "xrange", overtaken)
        outcome = drain(source)
    assert (outcome.events, outcome.position["lost"]) == (events(25, 13), 3)
