import json
import logging
import time

import pytest

from streamtemp import Engine
from streamtemp.errors import InputError, MissingExtraError, SettingsError
from streamtemp_connectors import kafka
from streamtemp_connectors.brokers import kafka_client, partition
from tests.connectors.brokers import delete_topic, frozen, until
from tests.connectors.kafka_topics import Topic
from tests.connectors.logs import START, Outcome, drain, events
from tests.connectors.source_suite import SourceSuite, as_text, collect

confluent_kafka = pytest.importorskip("confluent_kafka")


@pytest.fixture
def server(kafka_server):
    return kafka_server


@pytest.fixture
def feed(topic):
    return topic


class TestKafka(SourceSuite):
    pass


def test_a_backlog_comes_whole_and_in_time_order_before_the_first_none(feed):
    feed.spread(events(5000))
    with feed.open() as source:
        assert until(lambda: drain(source).events) == events(5000)
        assert source.connected


def test_partitions_that_run_ahead_are_paused_and_lose_nothing(feed, monkeypatch):
    monkeypatch.setattr(kafka, "BUFFER", 400)
    monkeypatch.setattr(kafka, "LEAST_CAPACITY", 1)
    monkeypatch.setattr(kafka_client, "FETCH", 50)
    for number in range(3):
        feed.write(as_text(events(400 * (3 - number), 400 * (2 - number))), number)
    outcome, held = Outcome(), []
    with feed.open() as source:
        while outcome.rows < 1200:
            outcome.add(until(source.read))
            held += map(len, source._partitions.values())
    assert outcome.events == events(1200)
    assert 100 <= max(held) <= 150


def test_a_position_covers_what_was_delivered_and_nothing_that_was_held_back(feed, monkeypatch):
    monkeypatch.setattr(partition, "STEP", 100)
    feed.spread(events(500))
    feed.write([b"junk", None], 1)
    outcome, restarts = Outcome(), 0
    while outcome.rows < 502:
        with feed.open(position=outcome.position) as source:
            outcome.add(until(source.read))
        restarts += 1
    assert restarts > 3
    assert (outcome.events, outcome.skipped) == (events(500), 1)
    assert [reject.file for reject in outcome.rejects] == [f"{feed.name} partition 1"]


def test_one_wild_time_does_not_dam_its_partition(feed):
    rows, wild = events(200), ("u", "v", START + 10**8)
    feed.write(as_text([*rows[0:20:2], wild, *rows[20::2]]), 0)
    feed.write(as_text(rows[1::2]), 1)
    with feed.open() as source:
        assert [event for event in collect(source, 201).events if event != wild] == rows


def test_an_event_waits_a_moment_for_an_earlier_one_on_a_quiet_partition(feed, monkeypatch):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        collect(source, 5)
        monkeypatch.setattr(partition, "GRACE", 1.0)
        monkeypatch.setattr(kafka, "PATIENCE", 0.2)
        feed.write(as_text(events(10, 7)), 0)
        until(lambda: source.read() or len(source._partitions[0]))
        feed.write(as_text(events(7, 5)), 3)
        assert collect(source, 5).events == events(10, 5)


def test_a_partition_that_the_position_does_not_know_is_read_from_its_start(feed):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        position = collect(source, 5).position
    del position["kafka"][feed.name]["3"]
    feed.write(as_text(events(9, 5)), 3)
    with feed.open(position=position) as source:
        assert collect(source, 4).events == events(9, 5)


def test_messages_dropped_by_retention_are_reported_and_counted_once(feed, caplog):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        position = collect(source, 5).position
    feed.write(as_text(events(30, 5)))
    feed.overflow()
    feed.write(as_text(events(33, 30)))
    with feed.open(position=position) as source:
        outcome = Outcome()
        while len(outcome.events) < 3:
            outcome.add(until(source.read))
    lost = outcome.position["lost"]
    assert outcome.events == events(33, 30)
    assert lost >= 25
    assert lost + outcome.rows == 25 + 8 + 3
    assert f"partition 0: {lost} unread messages are lost" in caplog.text

    feed.write(as_text(events(34, 33)))
    with feed.open(position=outcome.position) as source:
        assert collect(source, 1).position["lost"] == lost


def test_retention_that_overtakes_a_running_source_is_reported(feed):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        collect(source, 5)
        source._client.pause(0, True)
        feed.overflow()
        feed.write(as_text(events(8, 5)))
        source._client.pause(0, False)
        outcome = Outcome()
        while len(outcome.events) < 3:
            outcome.add(until(source.read))
    assert outcome.position["lost"] == 8 - outcome.skipped > 0


def test_what_was_dropped_before_the_first_start_is_no_loss(feed):
    feed.overflow()
    feed.write(as_text(events(3)))
    with feed.open() as source:
        outcome = Outcome()
        while len(outcome.events) < 3:
            outcome.add(until(source.read))
    assert outcome.position["lost"] == 0


@pytest.mark.parametrize("size", [4, 40], ids=["shorter", "longer"])
def test_a_log_that_has_changed_under_the_same_id_is_read_from_its_first_later_message(
    feed, server, producer, caplog, size
):
    feed.write(as_text(events(10)), timestamp=1000)
    with feed.open() as source:
        position = collect(source, 10).position
    anew = Topic(server, producer)
    position["kafka"][anew.name] = position["kafka"][feed.name]
    anew.write(as_text(events(2)), timestamp=1000)
    anew.write(as_text(events(10 + size, 10)), timestamp=2000)
    with anew.open(position=position) as source:
        outcome = collect(source, 2 + size)
    assert (outcome.events, outcome.skipped) == (events(10 + size, 10), 2)
    assert "is not the log that was read up to offset 10" in caplog.text


def remake(feed, server, rows):
    """Delete the topic, and fill a new one with messages whose Kafka timestamps prove nothing."""
    delete_topic(server, feed.name)
    feed.producer = confluent_kafka.Producer({"bootstrap.servers": server.hosts, "log_level": 0})
    feed.write(as_text(rows), timestamp=1000)


@pytest.mark.parametrize("size", [4, 40], ids=["shorter", "longer"])
@pytest.mark.parametrize("running", [True, False], ids=["while running", "while stopped"])
def test_a_topic_that_was_deleted_and_made_again_is_read_whole(feed, server, caplog, size, running):
    feed.write(as_text(events(10)), timestamp=1000)
    with feed.open() as source:
        outcome = collect(source, 10)
        remake(feed, server, events(10 + size, 10))
        if running:
            source._next_refresh += 5 * (size > 10)  # The messages from the old offset come first.
            outcome = collect(source, size)
    if not running:
        with feed.open(position=outcome.position) as source:
            outcome = collect(source, size)
    assert (outcome.events, outcome.skipped) == (events(10 + size, 10), 0)
    feed.write(as_text(events(61, 60)))
    with feed.open(position=outcome.position) as source:
        assert collect(source, 1).events == events(61, 60)
    assert caplog.text.count("was deleted and made again") == 1


def test_without_topic_ids_a_topic_that_was_missing_is_verified_again(feed, server, monkeypatch):
    monkeypatch.setattr(kafka_client.KafkaClient, "_ask_topic_id", lambda _: "")
    feed.write(as_text(events(10)), timestamp=500)
    with feed.open() as source:
        collect(source, 10)
        with frozen(server):
            monkeypatch.setattr(kafka_client, "TIMEOUT", 0.3)
            until(lambda: source.read() is None and not source.connected)
        remake(feed, server, events(50, 10))
        assert collect(source, 40).events == events(50, 10)


def test_a_position_without_topic_ids_goes_on_where_it_was(feed):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        position = collect(source, 5).position
    del position["kafka_ids"]
    feed.write(as_text(events(8, 5)))
    with feed.open(position=position) as source:
        assert collect(source, 3).events == events(8, 5)


def test_a_pause_at_the_end_of_a_partition_loses_no_message(feed):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        collect(source, 5)
        until(lambda: source.read() is None and source.connected)
        source._client.pause(0, True)
        feed.write(as_text(events(8, 5)))
        source._client.pause(0, False)
        assert collect(source, 3).events == events(8, 5)


def test_a_client_that_would_lose_messages_is_refused(feed, monkeypatch):
    monkeypatch.setattr(confluent_kafka, "libversion", lambda: ("2.13.0", 0x020D00FF))
    with pytest.raises(MissingExtraError, match=r"2\.13\.0 loses messages"):
        feed.open()


def test_a_trickle_of_unreadable_messages_stops_the_run(feed):
    with feed.open() as source, pytest.raises(InputError, match="20 of 20 rows cannot be read"):
        for _ in range(20):
            feed.write([b"\x08\x96\x01"])
            until(source.read)


def test_an_outage_is_not_idleness_and_reading_goes_on_after_it(feed, server, monkeypatch, caplog):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        collect(source, 5)
        assert source.connected
        monkeypatch.setattr(kafka_client, "TIMEOUT", 0.3)
        with frozen(server):
            until(lambda: source.read() is None and not source.connected)
        feed.write(as_text(events(9, 5)), 1)
        assert collect(source, 4).events == events(9, 5)
        until(lambda: source.read() is None and source.connected)
    assert "will keep trying" in caplog.text
    assert "Reached kafka://" in caplog.text


def test_a_partition_that_has_messages_and_sends_none_is_an_outage(feed, monkeypatch, caplog):
    feed.write(as_text(events(5)))
    with feed.open() as source:
        collect(source, 5)
        monkeypatch.setattr(kafka, "PATIENCE", 0.2)
        monkeypatch.setattr(kafka, "REFRESH", 0.0)
        source._client.pause(2, True)
        feed.write(as_text(events(7, 5)), 2)
        feed.write(as_text(events(9, 7)), 0)
        time.sleep(0.1)
        assert source.read() is None
        assert not source.connected
        assert "partition 2 is not sending" in caplog.text
        source._client.pause(2, False)
        assert collect(source, 4).events == events(9, 5)


def test_an_engine_that_is_stopped_at_every_delivery_finds_no_event_late(feed, tmp_path, monkeypatch):
    monkeypatch.setattr(partition, "STEP", 400)
    feed.spread(events(1000))
    counts = {"read": 0}
    while counts["read"] < 1000:
        with (
            Engine(window="100s", model="recency", state=tmp_path) as engine,
            feed.open(position=engine.position) as source,
        ):
            engine.feed(batch := until(source.read))
            engine.checkpoint(batch.position)
            counts = engine.status()["events"]
    assert counts == {"read": 1000, "learned": 900, "pending": 100, "skipped": 0, "rejected": 0, "late": 0}


def test_a_missing_topic_is_waited_for_and_not_made(feed, caplog):
    with feed.open() as source:
        for _ in range(2):
            assert source.read() is None
            assert not source.connected
            time.sleep(0.15)
        assert "Unknown topic" in caplog.text
        feed.write(as_text(events(5)))
        assert collect(source, 5).events == events(5)


def test_the_position_of_a_replay_is_carried_along_unless_it_was_interrupted(feed):
    feed.write(as_text(events(5)))
    with feed.open(position={"history": {"a": 1}}) as source:
        assert collect(source, 5).position["history"] == {"a": 1}
    with pytest.raises(InputError, match="interrupted"):
        feed.open(position={"replay": {}})


def test_settings_come_from_a_file_and_its_secrets_stay_there(feed, tmp_path, monkeypatch, caplog, capfd):
    (tmp_path / "kafka").write_bytes(
        b"\xef\xbb\xbf# ours\r\nssl.key.password = hunter2\r\nauto.offset.reset=latest\r\n"
    )
    monkeypatch.setenv(kafka_client.CONFIG, str(tmp_path / "kafka"))
    caplog.set_level(logging.DEBUG)
    feed.write(as_text(events(5)))
    with feed.open() as source:
        position = collect(source, 5).position
    assert kafka_client.settings()["ssl.key.password"] == "hunter2"
    assert "hunter2" not in json.dumps(position) + caplog.text + str(capfd.readouterr())


def test_a_password_is_not_sent_in_the_clear_unless_the_user_says_so(feed, monkeypatch, caplog, capfd):
    monkeypatch.setenv("STREAMTEMP_KAFKA_USERNAME", "ann")
    monkeypatch.setenv("STREAMTEMP_KAFKA_PASSWORD", "hunter2")
    monkeypatch.setattr(kafka_client, "TIMEOUT", 0.3)
    assert kafka_client.settings()["security.protocol"] == "SASL_SSL"
    feed.write(as_text(events(5)))
    with feed.open() as source:  # The mock speaks no TLS.
        assert source.read() is None
        assert not source.connected
    assert "will keep trying" in caplog.text
    assert "hunter2" not in caplog.text + str(capfd.readouterr())


def test_a_failed_login_at_the_start_is_an_error(feed, tmp_path, monkeypatch):
    (tmp_path / "kafka").write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.username=ann\nsasl.password=hunter2"
    )
    monkeypatch.setenv(kafka_client.CONFIG, str(tmp_path / "kafka"))
    monkeypatch.setattr(kafka_client, "TIMEOUT", 0.3)
    with (
        feed.open() as source,
        pytest.raises(InputError, match="refused us") as error,
    ):  # The mock has no SASL.
        until(source.read, patience=5)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hunter2==", "Line 1 of STREAMTEMP_KAFKA_CONFIG"),
        ("sasl.pasword=hunter2", "sasl.pasword"),
        ('sasl.jaas.config=Login required password="hunter2";', "JAAS"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(feed, tmp_path, monkeypatch, line, message):
    (tmp_path / "kafka").write_text(line)
    monkeypatch.setenv(kafka_client.CONFIG, str(tmp_path / "kafka"))
    with pytest.raises(SettingsError, match=message) as error:
        feed.open()
    assert "hunter2" not in str(error.value)
