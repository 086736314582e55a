import os
import sys

import pytest

from streamtemp.errors import InputError, MissingExtraError, SettingsError
from streamtemp_connectors.brokers.address import Address, credentials, redact
from streamtemp_connectors.live import open_live
from streamtemp_connectors.options import ReadOptions
from tests.connectors.logs import append, drain, events, lines, replay


def test_files_are_followed_together(tmp_path):
    paths = [append(tmp_path / "a.csv", lines(events(3))), append(tmp_path / "b.csv", lines(events(6, 3)))]
    with open_live(list(map(str, paths)), ReadOptions()) as source:
        assert drain(source).events == events(6)


def test_a_dash_is_standard_input(monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, lines(events(3)).encode())
    os.close(writing)
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert drain(open_live(["-"], ReadOptions())).events == events(3)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["redis://:hunter2@127.0.0.1:1/key"], "STREAMTEMP_REDIS_PASSWORD"),
        (["redis://ann:1/hunter2@127.0.0.1:1/key"], "STREAMTEMP_REDIS_PASSWORD"),
        (["rediss://127.0.0.1:1/key?password=hunter2"], "STREAMTEMP_REDIS_PASSWORD"),
        (["kafka://ann:hunter2@127.0.0.1:1/topic"], "STREAMTEMP_KAFKA_PASSWORD"),
        (["kafka://127.0.0.1:1/topic?auth=hunter2"], "not of the form"),
        (["kafka://127.0.0.1:hunter2/topic"], "not of the form"),
        (["kafka://127.0.0.1:99999/topic"], "not of the form"),
        (["kafka://127.0.0.1:1"], "not of the form"),
        (["redis:///key"], "not of the form"),
        (["redis://127.0.0..1:1/key"], "not of the form"),
        (["amqp://ann:hunter2@127.0.0.1:1/queue"], "amqp:// cannot be followed"),
        (["a.csv", "redis://:hunter2@127.0.0.1:1/key"], "followed alone"),
        (["a.csv", "-"], "followed alone"),
        ([], "Name a log"),
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(inputs, message):
    with pytest.raises(InputError, match=message) as error:
        open_live(inputs, ReadOptions())
    assert "hunter2" not in str(error.value)


def test_an_address_has_default_ports_and_may_name_several_brokers():
    assert Address.parse("kafka://127.0.0.1,[::1]:7/a.b", "KAFKA").hosts == "127.0.0.1:9092,[::1]:7"
    assert Address.parse("redis://[::1]/app:a/b?db=2", "REDIS") == ("redis", [("[::1]", 6379)], "app:a/b", 2)


@pytest.mark.parametrize(("module", "extra"), [("confluent_kafka", "kafka"), ("redis", "redis")])
def test_a_missing_client_names_its_extra(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=rf"\[{extra}\]"):
        open_live([f"{extra}://127.0.0.1:1/events"], ReadOptions())


def test_a_password_given_in_place_of_its_file_is_not_repeated(monkeypatch):
    monkeypatch.setenv("STREAMTEMP_REDIS_PASSWORD_FILE", "hunter2")
    with pytest.raises(SettingsError, match="PASSWORD_FILE cannot be read") as error:
        credentials("REDIS")
    assert "hunter2" not in str(error.value)


def test_secrets_are_struck_from_what_a_server_says():
    assert redact([None, "hunt", "hunter2"], "unknown command AUTH hunter2") == "unknown command AUTH ***"


def test_replay_sends_an_address_to_follow_without_repeating_it():
    with pytest.raises(InputError, match="follow") as error:
        replay("redis://ann:hunter2@127.0.0.1:1/key")
    assert "hunter2" not in str(error.value)
