"""The routes that write: in `follow --accept-events`, and in an application's own FastAPI."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
from fastapi import Depends, FastAPI, HTTPException
from fastapi.testclient import TestClient

from streamtemp import Engine, SettingsError, StateError
from streamtemp.engine import receipts
from streamtemp.service import router, write_queue
from streamtemp.service.follower import Follower
from streamtemp.service.replica import Replica
from streamtemp.service.write_queue import WriteQueue
from streamtemp.store import disk
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import append
from tests.service.forked import Command, until
from tests.service.test_app import TOKEN, client_of
from tests.service.traffic import HEADER, START, committed, traffic
from tests.streams import outcome


def event(src="ann", dst="tea", time=START, **more):
    return {"src": src, "dst": dst, "time": time} | more


def keyed(key):
    return {"Idempotency-Key": str(key)}


def mounted(engine, peer="127.0.0.1", **options):
    app = FastAPI()
    app.include_router(router(engine, **{"accept_events": True} | options))
    return TestClient(app, "http://localhost", client=(peer, 1))


@contextmanager
def shop(state):
    with Engine("1h", "recency", bipartite=True, state=state) as engine, mounted(engine) as client:
        yield engine, client


@pytest.fixture
def engine(tmp_path):
    with Engine("1h", "recency", bipartite=True, state=tmp_path) as engine:
        yield engine


@pytest.fixture
def client(engine):
    with mounted(engine) as client:
        yield client


def test_a_reply_counts_the_rows_and_comes_once_they_are_on_the_disk(client, tmp_path):
    rows = [event(), event(dst=None), event(time="soon"), 7, event(weight=-1), event(weight=0)]
    rows += [event(14, ["jam", 15.0], "2023-11-14T22:00:01Z", page="/cart"), event(src=True), event(time={})]
    reply = client.post("/events", json=rows).json()
    assert (reply["taken"], reply["rejected"], reply["skipped"]) == (3, 6, 1)
    assert [reject["index"] for reject in reply["rejects"]] == [1, 2, 3, 4, 7, 8]
    assert reply["rejects"][0]["reason"] == "the destination is missing"
    assert committed(tmp_path).items() >= {"read": 10, "pending": 3, "rejected": 6}.items()
    assert Engine.open(tmp_path, read_only=True).knows("15", pending=True)


@pytest.mark.parametrize("time", ["soon", None, True, [1], 10**30, 1e400])
def test_a_lone_row_with_no_usable_time_is_rejected_and_counted(client, time):
    body = httpx.Request("POST", "/", json=[event(time=time if time != 1e400 else "?")]).content
    reply = client.post(
        "/events", content=body.replace(b'"?"', b"1e400"), headers={"Content-Type": "application/json"}
    )
    assert reply.json()["rejected"] == 1


def test_events_over_http_give_what_pushing_them_gives(tmp_path):
    rows = [line.strip().split(",") for line in traffic(600)]
    rows = [event(src, dst, int(time), weight=1 + len(src) % 2) for src, dst, time in rows]
    direct = Engine("1h", "recency", bipartite=True)
    direct.push(*zip(*(row.values() for row in rows), strict=True))
    with shop(tmp_path) as (engine, client):
        for start in range(0, len(rows), 70):
            assert client.post("/events", json=rows[start : start + 70]).status_code == 200
        assert outcome(engine) == outcome(direct)


def test_the_very_next_question_reflects_an_event(tmp_path):
    with Engine("1h", "buy-again", state=tmp_path) as engine, mounted(engine) as client:
        for count, item in enumerate(["tea", "jam"], 1):
            client.post("/events", json=[event(dst=item)] * count)
            assert client.get("/recommend?node=ann").json()[0]["node"] == item


def test_a_stream_of_integer_ids_stays_one(engine, client):
    engine.push(1, 2, START)
    assert client.post("/events", json=[event("3", 4)]).json()["taken"] == 1
    assert client.post("/events", json=[event(5, 6), event("ann", 4)]).status_code == 400
    assert (engine.knows(3, pending=True), engine.knows(5, pending=True)) == (True, False)


@pytest.mark.parametrize("body", [b"{}", b"[", b"", b'[{"src": "\\ud800"}]'])
def test_a_body_that_is_no_list_changes_nothing(engine, client, body):
    assert (
        client.post("/events", content=body, headers={"Content-Type": "application/json"}).status_code == 422
    )
    assert engine.status()["events"]["read"] == 0


def test_a_retry_gets_the_first_reply_and_is_not_learned_twice_even_after_a_restart(tmp_path):
    rows, replies = [event(), event(dst=None)], []
    for _ in range(2):
        with shop(tmp_path) as (engine, client):
            replies += [client.post("/events", json=rows, headers=keyed("a")).json() for _ in range(2)]
            assert client.post("/events", json=rows[:1], headers=keyed("a")).status_code == 422
            assert client.post("/forget", json={"node": "nobody"}, headers=keyed("b")).json() == {
                "found": False
            }
            assert engine.status()["events"]["read"] == 2
    assert replies == replies[:1] * 4


def test_a_request_that_was_refused_does_not_use_up_its_key(engine, client):
    engine.push(1, 2, START)
    assert client.post("/events", json=[event()], headers=keyed(1)).status_code == 400
    assert client.post("/events", json=[event(3, 4)], headers=keyed(1)).json()["taken"] == 1


def test_only_the_latest_keys_are_kept_in_memory_and_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(receipts, "KEPT", 5)
    with shop(tmp_path) as (engine, client):
        for key in range(32):
            client.post("/events", json=[event()], headers=keyed(key))
    with shop(tmp_path) as (engine, client):
        assert 5 <= len(engine._table("receipts")) < 10
        for key in (27, 31, 26):
            client.post("/events", json=[event()], headers=keyed(key))
        assert engine.status()["events"]["read"] == 33
        engine.forget("nobody")  # Any full checkpoint deletes the old files.
    assert len(list(tmp_path.glob("receipts-*"))) == 1


def test_a_damaged_file_of_keys_is_reported_and_begun_anew(tmp_path, caplog):
    for turn in range(3):
        with shop(tmp_path) as (_, client):
            client.post("/events", json=[event()], headers=keyed("a"))
        if not turn:
            next(tmp_path.glob("receipts-*")).write_bytes(b"x" * 1000)
    assert caplog.text.count("keys are forgotten") == 1 and committed(tmp_path)["read"] == 2


def test_a_failed_commit_is_not_acknowledged_and_the_retry_counts_once(client, tmp_path, monkeypatch):
    client.post("/events", json=[event()])

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(disk, "write", full)
        reply = client.post("/events", json=[event("bob")], headers=keyed(1))
    assert (reply.status_code, reply.headers["Retry-After"], committed(tmp_path)["read"]) == (503, "1", 1)
    assert client.post("/events", json=[event("bob")], headers=keyed(1)).json()["taken"] == 1
    assert committed(tmp_path)["read"] == 2


def test_overload_gets_429_and_all_that_was_acknowledged_is_kept(engine, client, tmp_path, monkeypatch):
    monkeypatch.setattr(write_queue, "MOST_WRITES", 3)
    with ThreadPoolExecutor(8) as pool:
        with engine._writer.exclusive():
            sent = [pool.submit(client.post, "/events", json=[event(user)]) for user in range(8)]
            until(lambda: sum(reply.done() for reply in sent) == 5)
        codes = [reply.result().status_code for reply in sent]
    saved = Engine.open(tmp_path, read_only=True)
    assert sorted(codes) == [200] * 3 + [429] * 5
    assert [saved.knows(str(user), pending=True) for user in range(8)] == [code == 200 for code in codes]


def test_the_catalog_and_an_erasure_need_no_downtime(engine, client, tmp_path):
    client.post(
        "/events", json=[event("secret-name"), event("bob", time=START + 1)], headers=keyed("secret-name")
    )
    rows = [{"sku": "tea", "aisle": "hot", "tags": ["a", "b"]}]
    assert client.post("/catalog", json={"rows": rows, "id": "sku"}).json() == {"count": 1}
    assert client.post("/catalog", json={"rows": rows}).status_code == 400
    assert client.post("/forget", json={"node": "secret-name"}).json() == {"found": True}
    assert not any(b"secret-name" in path.read_bytes() for path in tmp_path.iterdir())
    saved = Engine.open(tmp_path, read_only=True)
    assert saved.catalog.table().to_pylist() == [{"node": "tea", "aisle": "hot", "tags": "a|b"}]
    assert client.post("/events", json=[event("cy")]).json()["taken"] == 1


def test_a_row_of_the_catalog_changes_only_the_fields_that_it_names(engine, client):
    client.post("/catalog", json={"rows": [{"id": item, "price": 2, "stock": 5} for item in "ab"]})
    client.post(
        "/catalog",
        json={"rows": [{"id": "b", "price": None}, {"id": "a", "stock": 0}, {"id": "c", "tag": 1}]},
    )
    assert list(engine.catalog.table().to_pydict().values())[1:] == [
        ["2", None, None],
        ["0", "5", None],
        [None, None, "1"],
    ]


@pytest.mark.parametrize("spell", [str, int])
def test_each_correction_does_what_its_call_does_and_is_on_the_disk(engine, client, tmp_path, spell):
    direct, ids = Engine("1h", "recency", bipartite=True), lambda *numbers: list(map(spell, numbers))
    for own in (engine, direct):
        own.push(ids(1, 1, 2, 3, 3), ids(7, 8, 9, 7, 6), START), own.flush()
    direct.retract(spell(1), ids(7, 8)), direct.merge(spell(2), spell(3))
    direct.catalog.block(ids(6, 9)), direct.catalog.unblock(ids(9))
    bodies = {"retract": {"src": 1, "dst": [7, "8"]}, "merge": {"alias": "2", "into": 3}}
    bodies |= {"block": {"ids": [6, 9]}, "unblock": {"ids": ["9"]}}
    assert [client.post(f"/{name}", json=body).json()["count"] for name, body in bodies.items()] == [
        2,
        1,
        2,
        1,
    ]
    assert outcome(Engine.open(tmp_path, read_only=True)) == outcome(direct)
    assert client.post("/retract", json={"src": [1, 2], "dst": [7, 8, 9]}).status_code == 400


def test_kinds_get_their_weights_which_a_state_keeps_and_other_rows_their_own(tmp_path):
    rows = [event(kind="view"), event(dst="jam", kind="buy", weight=9), event("bob", weight=2), event(None)]
    rows += [event("cy", kind="scroll"), event("cy"), event("cy", kind="undo"), event(None, kind="buy")]
    weights, direct = "view=1,buy=5,undo=retract", Engine("1h", "recency", bipartite=True)
    options = "--state", tmp_path / "state", "--listen", "0", "--accept-events"
    for first in (["--window", "1h", "--model", "recency", "--bipartite", "--weights", weights], []):
        with Command(tmp_path, "follow", *options, *first) as follow:
            reply = httpx.post(f"{follow.address()}/events", json=rows, trust_env=False, timeout=120).json()
        assert (reply["taken"], reply["skipped"], [own["index"] for own in reply["rejects"]]) == (
            4,
            2,
            [3, 7],
        )
        direct.push(["ann", "ann", "bob", "cy"], ["tea", "jam", "tea", "tea"], START, [1, 5, 2, 1])
        direct.retract("cy", "tea")
    with Engine.open(tmp_path / "state") as saved:
        saved.flush(), direct.flush()
        assert saved.recommend_many(["ann", "bob", "cy", None]) == direct.recommend_many(
            ["ann", "bob", "cy", None]
        )


def test_closing_still_commits_what_the_application_pushed_itself(tmp_path):
    with shop(tmp_path) as (engine, client):
        client.post("/events", json=[event()])
        engine.push("bob", "jam", START)
    assert committed(tmp_path)["read"] == 2


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "https://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://example.test", "Host": "example.test", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost", "Content-Type": "application/json; charset=utf-8"}, 200),
    ],
)
def test_a_page_from_elsewhere_cannot_write(engine, client, headers, code):
    assert client.post("/events", json=[event()], headers=headers).status_code == code
    assert engine.status()["events"]["read"] == (code == 200)


def test_in_an_application_writing_is_off_unless_asked_for_and_needs_a_token_from_afar(engine):
    assert mounted(engine, accept_events=False).post("/events", json=[event()]).status_code == 404
    assert mounted(engine, "192.0.2.1").post("/events", json=[event()]).status_code == 403
    guarded = mounted(engine, "192.0.2.1", token=TOKEN)
    assert {guarded.post("/events", json=[event()]).status_code, guarded.get("/status").status_code} == {401}
    assert (
        guarded.post("/events", json=[event()], headers={"Authorization": f"Bearer {TOKEN}"}).json()["taken"]
        == 1
    )


def test_an_applications_own_dependencies_guard_the_routes(engine):
    def nobody():
        raise HTTPException(418)

    app = FastAPI()
    app.include_router(router(engine, accept_events=True), prefix="/x", dependencies=[Depends(nobody)])
    client = TestClient(app)
    assert {client.get("/x/recommend?node=1").status_code, client.post("/x/events", json=[]).status_code} == {
        418
    }


def test_an_application_gets_the_same_errors_and_limits(client):
    assert client.get("/recommend?node=1&kk=2").status_code == 422
    assert client.get("/similar?node=1").status_code in (400, 404)
    assert client.post("/events", json=[event()] * 30_000).status_code == 413


def test_an_engine_that_cannot_keep_events_is_refused_them(engine, tmp_path):
    with pytest.raises(SettingsError, match="state directory"):
        router(Engine("1h", "recency"), accept_events=True)
    engine.checkpoint()
    with pytest.raises(StateError, match="read-only"):
        router(Replica(tmp_path), accept_events=True)
    assert mounted(Replica(tmp_path), accept_events=False).get("/status").json()["nodes"] == 0


def test_beside_a_log_writes_wait_for_its_backlog_and_commit_its_position(tmp_path):
    log, writes, stop = (
        append(tmp_path / "log.csv", HEADER + "".join(traffic(900))),
        WriteQueue(),
        threading.Event(),
    )
    with Engine("1h", "recency", state=tmp_path / "state") as engine, Tail([log], ReadOptions()) as source:
        follower = Follower(engine, source, writes=writes)
        with client_of(follower, writes=writes) as client, ThreadPoolExecutor() as pool:
            reply = pool.submit(
                client.post, "/events", json=[event(user, time=START + 10**5) for user in range(50)]
            )
            until(lambda: len(writes))
            running = pool.submit(follower.run, stop.is_set)
            assert reply.result().json()["taken"] == 50
            saved = Engine.open(tmp_path / "state", read_only=True)
            assert "streamtemp_overloads_total 0.0" in client.get("/metrics").text
            stop.set()
            running.result()
            writes.close()
            assert client.post("/events", json=[event()]).status_code == 503
    assert saved.status()["events"].items() >= {"read": 950, "late": 0}.items()
    with Tail([log], ReadOptions(), saved.position) as source:
        assert source.read() is None


def test_kills_lose_no_acknowledged_event_and_retries_add_none(tmp_path):
    rows = [event(*line.strip().split(",")) for line in traffic(1200)]
    batches, chance, done = (
        [rows[start : start + 15] for start in range(0, len(rows), 15)],
        random.Random(0),
        0,
    )
    options = "--state", tmp_path / "state", "--window", "1h", "--model", "recency", "--idle", "never"
    with httpx.Client(trust_env=False, timeout=120) as client:
        while done < len(batches):
            with Command(tmp_path, "follow", *options, "--listen", "0", "--accept-events") as follow:
                address, last = f"{follow.address()}/events", done + 12
                killer = threading.Timer(chance.uniform(0, 0.02), follow.send, [signal.SIGKILL])
                with suppress(httpx.TransportError):
                    for done in range(max(done - 2, 0), len(batches)):  # noqa: B020  Some replies are lost.
                        assert (
                            client.post(address, json=batches[done], headers=keyed(done)).json()["rejected"]
                            == 0
                        )
                        if done == last:
                            killer.start()
                    done += 1
                killer.cancel()
            assert committed(tmp_path / "state")["read"] >= 15 * done
    direct = Engine("1h", "recency")
    direct.push(*zip(*(row.values() for row in rows), strict=True))
    assert outcome(Engine.open(tmp_path / "state", read_only=True)) == outcome(direct)


@pytest.mark.parametrize(("options", "advice"), [([], "Name a log"), (["--accept-events"], "--listen")])
def test_follow_needs_a_log_or_an_address(tmp_path, options, advice):
    with Command(tmp_path, "follow", "--state", tmp_path / "state", "--window", "1h", *options) as follow:
        assert follow.wait() == 1
    assert advice in follow.err
