"""The routes, on a real server on a loopback port."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamtemp import Engine
from streamtemp.models.embedding.retrofit import Retrofit
from streamtemp.service.endpoint import Endpoint
from streamtemp.service.questions import MAX_BODY, MAX_IDS, MAX_K, MAX_VECTORS
from streamtemp.service.server import serving
from tests.streams import learned, planted

ODD = "a/b?c=<d>&é"
TOKEN = "open-sesame-0123456789"


@contextmanager
def client_of(served, token=None, writes=None):
    with (
        serving(served, Endpoint("127.0.0.1", 0, token), writes) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def engine():
    src, dst, time, _ = planted()
    return learned(*([ODD if node == 5 else f"{node}" for node in end] for end in (src, dst)), time)


@pytest.fixture(scope="module")
def server(engine):
    served = SimpleNamespace(engine=engine, facts=dict)
    with client_of(served) as client:
        yield served, client


@pytest.fixture
def client(server, engine):
    server[0].engine = engine
    return server[1]


@pytest.fixture(scope="module")
def guarded(engine):
    with client_of(SimpleNamespace(engine=engine, facts=dict), TOKEN) as client:
        yield client


def pairs(response):
    assert response.status_code == 200, response.text
    return [(row["node"], row["score"]) for row in response.json()]


SOME = [str(node) for node in range(10, 60)]


@pytest.mark.parametrize(
    ("name", "question"),
    [
        ("recommend", {"node": ODD}),
        ("recommend", {"node": "nobody", "k": 3}),
        ("recommend", {"node": "1", "k": 4, "exclude_seen": True, "allow": SOME, "exclude": SOME[:25]}),
        ("recommend", {"basket": ["1", ODD], "k": 5}),
        ("recommend", {"node": "2", "basket": ["1"], "at": 900_000}),
        ("similar", {"node": "1", "k": 4, "allow": SOME}),
        ("rank", {"node": "1", "items": ["nobody", ODD, *SOME], "exclude": ["11"]}),
    ],
)
def test_get_and_post_give_the_engines_own_answer(client, engine, name, question):
    expected = getattr(engine, name)(**question)
    assert expected
    assert pairs(client.get(f"/{name}", params=question)) == expected
    assert pairs(client.post(f"/{name}", json=question)) == expected


def test_a_basket_takes_weights_and_a_fallback_says_so(client, engine):
    answer = client.get("/recommend", params={"basket": ["1", "2"], "basket_weights": [5, 1]})
    assert pairs(answer) == engine.recommend(basket={"1": 5, "2": 1}) != engine.recommend(basket=["1", "2"])
    assert "fallback" not in answer.json()[0]
    assert all(row["fallback"] for row in client.get("/recommend", params={"node": "nobody"}).json())


def test_an_empty_allow_list_allows_nothing(client):
    assert client.post("/recommend", json={"node": "1", "allow": []}).json() == []


def test_reasons_come_only_when_asked_for(client, engine):
    rows = client.get("/recommend", params={"node": "1", "explain": True}).json()
    assert [row["reason"] for row in rows] == engine.explain("1", [row["node"] for row in rows])
    assert set(client.get("/recommend?node=1").json()[0]) == {"node", "score"}


def test_vectors_come_in_the_order_asked(client, engine):
    rows = client.get("/vectors", params={"nodes": ["7", ODD]}).json()
    assert rows == [{"node": node, "vector": engine.vectors(node).tolist()} for node in ("7", ODD)]
    (row,) = client.get("/vectors", params={"nodes": ["7"], "query": True}).json()
    assert row["vector"] == engine.vectors("7", query=True).tolist()


def test_integer_ids_come_back_as_integers(server, client):
    server[0].engine = engine = learned(*planted()[:3])
    expected = engine.recommend(1)
    assert (
        pairs(client.get("/recommend?node=1"))
        == pairs(client.post("/recommend", json={"node": 1}))
        == expected
    )
    assert [client.get("/recommend", params={"node": node}).status_code for node in ("x", 2**70)] == [
        400,
        400,
    ]


def test_an_engine_that_has_learned_nothing_answers_too(server, client):
    server[0].engine = Engine("1d", "retrofit")
    assert client.get("/recommend?node=1&explain=1&exclude_seen=1").json() == []
    assert client.get("/rank?node=1&items=2").json()[0]["node"] == "2"
    assert [client.get(path).status_code for path in ("/similar?node=1", "/status", "/metrics")] == [
        404,
        200,
        200,
    ]


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        ("/recommend", b"{}", 400),
        ("/recommend", b'{"basket": ["2"], "basket_weights": [1, 2]}', 400),
        ("/recommend", b'{"node": "1", "at": "soon"}', 400),
        ("/recommend", b'{"node": "1", "exclude_sen": true}', 422),
        ("/recommend", b'{"node": "1", "k": NaN}', 422),
        ("/recommend", b'{"node": 1.5}', 422),
        ("/recommend", b'{"node": "\\ud800"}', 422),
        ("/recommend", b'{"\\ud800": 1}', 422),
        ("/recommend", b'{"node": ', 422),
        ("/recommend", b"\xff\xfe\xfd", 422),
        ("/recommend", b"[" * 100_000, 422),
        ("/similar", b'{"node": "nobody"}', 404),
        ("/similar", b'{"node": "1", "side": "up"}', 422),
        ("/vectors", b'{"nodes": ["1", "nobody"]}', 404),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_question_gets_a_4xx_that_says_why(client, path, body, code):
    response = client.post(path, content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, bool(response.json()["detail"])) == (code, True)


@pytest.mark.parametrize(
    ("path", "question"),
    [
        ("/recommend", {"node": "1", "k": MAX_K + 1}),
        ("/rank", {"node": "1", "items": ["2"] * (MAX_IDS + 1)}),
        ("/vectors", {"nodes": ["1"] * (MAX_VECTORS + 1)}),
    ],
)
def test_a_question_past_a_limit_is_refused_without_waiting_for_the_engine(client, engine, path, question):
    with engine.frozen():
        response = client.post(path, json=question)
    assert response.status_code == 422
    assert len(response.content) < 500


def status_line(client, head):
    with socket.create_connection((client.base_url.host, client.base_url.port), 60) as connection:
        connection.sendall(head.encode())
        return connection.makefile().readline()


def test_an_oversized_body_is_refused_before_it_is_sent(client):
    head = f"POST /rank HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BODY + 1}\r\n\r\n"
    assert " 413 " in status_line(client, head)


def test_an_oversized_body_of_unstated_length_is_refused(client):
    assert client.post("/rank", content=(b" " * 65_536 for _ in range(17))).status_code == 413


@pytest.mark.parametrize(
    ("host", "code"),
    [("localhost:1", 200), ("[::1]:1", 200), ("example.test", 403), ("127.0.0.1.example.test:1", 403)],
)
def test_without_a_token_only_loopback_names_are_answered(client, host, code):
    assert client.get("/status", headers={"Host": host}).status_code == code


def test_with_a_token_every_route_that_tells_of_the_data_needs_it(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    assert {"/recommend", "/similar", "/rank", "/vectors", "/status", "/metrics"} < set(paths)
    for path in set(paths) - {"/healthz"}:
        for method in paths[path]:
            for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": b"Bearer \xe9"}):
                assert guarded.request(method, path, headers=headers).status_code == 401
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "example.test"}
    assert guarded.get("/recommend?node=1", headers=right).status_code == 200
    assert guarded.get("/healthz").json() == {"status": "ok"}


def test_the_openapi_page_needs_no_other_server(guarded):
    page = guarded.get("/docs").text
    assert "//" not in page
    assert guarded.get(page.split('<script src="')[1].split('"')[0]).status_code == 200


def test_prometheus_reads_the_same_figures_as_status(client, engine):
    client.get("/recommend?node=1")
    status = client.get("/status").json()
    assert status.items() >= engine.status().items()
    figures = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    fates = [figures["streamtemp_events", fate] for fate in ("learned", "pending", "skipped", "rejected")]
    assert sum(fates) == figures["streamtemp_events_read_total",] == status["events"]["read"] > 0
    assert figures["streamtemp_score", "mrr", "recency"] == status["metrics"]["recency"]["mrr"]
    assert figures["streamtemp_lag_seconds",] == pytest.approx(status["lag_seconds"], abs=120)
    assert figures["streamtemp_query_seconds_count", "recommend"] >= 1


def test_it_answers_from_the_last_window_while_the_next_one_trains(server, client, monkeypatch):
    src, dst, time, _ = planted()
    server[0].engine = engine = Engine("1d", "retrofit")
    engine.push(src, dst, time)
    before, embed = engine.recommend(1), Retrofit.embed
    training, go_on = threading.Event(), threading.Event()

    def stalled(*arguments):
        change = embed(*arguments)
        training.set()
        go_on.wait(120)
        return change

    monkeypatch.setattr(Retrofit, "embed", stalled)
    with ThreadPoolExecutor() as pool:
        flushing = pool.submit(engine.flush)
        try:
            assert training.wait(120)
            assert pairs(client.get("/recommend?node=1")) == before
            assert client.get("/metrics").status_code == 200
            assert not flushing.done()
        finally:
            go_on.set()
    assert pairs(client.get("/recommend?node=1")) == engine.recommend(1) != before
