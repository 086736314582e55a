"""Every example on the OpenAPI page works when it is run."""

import shutil
import threading
from contextlib import contextmanager

import pytest

from streamtemp import Engine
from streamtemp.service.follower import Follower, NoInput
from streamtemp.service.write_queue import WriteQueue
from tests.service.test_app import TOKEN, client_of
from tests.streams import planted


@contextmanager
def following(state, spell=str, token=None, dated=False, **options):
    src, dst, time, _ = planted()
    writes, stop = WriteQueue(), threading.Event()
    with Engine("1d", "retrofit", state=state, **options) as engine:
        engine.push(
            *(list(map(spell, end.tolist())) for end in (src, dst)), time.astype("M8[s]") if dated else time
        )
        follower = Follower(engine, NoInput(), writes=writes)
        thread = threading.Thread(target=follower.run, args=[stop.is_set])
        thread.start()
        try:
            with client_of(follower, token, writes) as client:
                yield engine, client
        finally:
            stop.set()
            thread.join()


@pytest.mark.parametrize(
    "options", [{}, {"spell": int, "bipartite": True, "dated": True}], ids=["text", "shop"]
)
def test_each_example_succeeds_and_none_harms_a_real_node(tmp_path, options):
    with following(tmp_path, **options) as (engine, client):
        paths, nodes = client.get("/openapi.json").json()["paths"], engine.nodes()
        assert {"/recommend", "/events", "/forget", "/healthz"} < set(paths)
        for path, method, about in [(name, *rest) for name in paths for rest in paths[name].items()]:
            query = {own["name"]: own["example"] for own in about.get("parameters", ()) if "example" in own}
            body = (
                about["requestBody"]["content"]["application/json"]["example"] if method == "post" else None
            )
            reply = client.request(method, path, params=query, json=body)
            assert reply.status_code == 200, (path, method, reply.text)
        assert engine.nodes() == nodes and engine.status()["events"]["rejected"] == 0


def test_the_page_runs_its_examples_and_names_real_nodes_only_once_it_has_the_token(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with following(tmp_path, "real-{}".format, TOKEN) as (_, client), playwright.sync_playwright() as driver:
        assert "real-" not in client.get("/openapi.json").text
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"{client.base_url}/docs")
        page.click("button.authorize")
        page.fill(".auth-container input", TOKEN)
        with page.expect_response("**/openapi.json"):
            page.click(".auth-container button.authorize")
        page.click("button.btn-done")
        for method, path in (
            ("get", "/similar"),
            ("get", "/rank"),
            ("post", "/vectors"),
            ("post", "/events"),
        ):
            block = page.locator(f".opblock-{method}", has=page.locator(f"[data-path='{path}']"))
            block.locator(".opblock-summary-control").click()
            with page.expect_response(f"**{path}*") as reply:
                block.locator("button.execute").click()
            assert reply.value.status == 200, reply.value.text()
