"""The pages as a browser shows them."""

import shutil

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.engine import trajectories
from streamtemp.models.baselines import Recency
from streamtemp.report.pages import comparison_page, report_page, write_page
from tests.anomalies.test_movers import switching
from tests.anomalies.traffic import THREE
from tests.streams import learned, planted

HOSTILE = [
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(1)>",
    "=1+1",
    "{{7*7}}",
    "__proto__",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page offline. An error, a dialog or a request for anything else fails the test."""
    page, path, faults = browser.new_page(offline=True), tmp_path / "page.html", []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def show(text):
        write_page(path, text)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def engine():
    return learned(*planted()[:3])


@pytest.fixture(scope="module")
def report(engine):
    return report_page(engine)


def picture(page):
    return page.locator("#stage").evaluate("canvas => canvas.toDataURL()")


def test_the_table_shows_the_engines_own_scores(show, engine, report):
    page, own = show(report), next(iter(engine.status()["metrics"].values()))
    table = page.inner_text("#summary").replace("\n", "")
    assert (
        f"\t{own['served_ndcg']:.3f} ± " in table
        and f"live rule baseline\t{own['rule_ndcg']:.3f} ± " in table
    )
    for task, measure in (("", "mrr"), ("new_", "auc")):
        page.select_option("#task", task)
        page.select_option("#measure", measure)
        for model, metrics in engine.status()["metrics"].items():
            assert (
                f"{model}{' baseline' * (model != 'retrofit')}\t{metrics[task + measure]:.3f} ± "
                in page.inner_text("#summary").replace("\n", "")
            )
    assert page.locator("figure svg").count() == 6


def test_pointing_at_a_chart_gives_that_windows_figures(show, report):
    page = show(report)
    page.hover("#volume svg", position={"x": 50, "y": 50})
    assert page.inner_text("#tip").startswith("2024-01-01 · window 1\nevents: 300")


def test_the_slider_and_the_play_button_move_through_time(show, report):
    page = show(report)
    last = picture(page)
    page.fill("#time", "5")
    assert page.inner_text("#moment") == "2024-01-07 · after window 6"
    assert picture(page) != last
    page.click("#play")
    page.locator("#play", has_text="Play").wait_for()
    assert page.inner_text("#moment").endswith("window 8")
    assert picture(page) == last


def test_a_node_that_is_searched_for_gets_a_trail_until_it_is_let_go(show, report):
    page = show(report)
    plain = picture(page)
    page.fill("#search", "no such")
    assert page.inner_text("#found") == "No node is called no such."
    page.fill("#search", "11")
    page.press("#search", "Enter")
    assert page.locator("#chosen .name").all_inner_texts() == ["11"]
    assert picture(page) != plain
    page.hover("#stage")  # The middle, to which the view has moved.
    assert page.inner_text("#tip").startswith("11\n")
    page.click("#chosen button")
    page.click("#reset")
    assert picture(page) == plain


def test_a_search_never_takes_part_of_one_id_for_another(show, monkeypatch):
    monkeypatch.setattr(trajectories, "NODES", 4)
    src, dst = ["Anna", "ann2", "bob"] * 9 + ["änn"], ["ann", "Anna", "ann"] * 9 + ["bo"]
    page = show(report_page(learned(src, dst, [0] * 28)))
    notes = {
        "bo": "bo exists, but is not drawn",
        "änn": "änn exists, but",
        "an": "No node is called an. Ids that",
    }
    for text, note in notes.items():
        page.fill("#search", text)
        page.press("#search", "Enter")
        assert page.inner_text("#found").startswith(note) and not page.locator("#chosen .name").count()
    page.click("#found button:has-text('ann2')")
    page.fill("#search", "ann")
    page.press("#search", "Enter")
    assert page.locator("#chosen .name").all_inner_texts() == ["ann2", "ann"]


@pytest.mark.parametrize("restores", [False, True])
def test_after_coming_back_the_figures_are_those_of_the_menus(show, engine, report, restores):
    page = show(report.replace(' autocomplete="off"', "") if restores else report)
    page.select_option("#task", "new_")
    page.select_option("#measure", "auc")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(300)
    metric = page.input_value("#task") + page.input_value("#measure")
    assert metric == ("new_auc" if restores else "served_ndcg")
    assert f"{engine.status()['metrics']['retrofit'][metric]:.3f} ± " in page.inner_text("#summary")


def test_incidents_lie_on_the_timeline_and_movers_name_their_contacts(show):
    engine = learned(*THREE[:3], model="recency")
    page = show(report_page(engine))
    assert page.locator("h2").all_inner_texts() == ["Scores", "Incidents", "Movers"]
    marks = sorted(page.locator("#timeline circle").all(), key=lambda mark: float(mark.get_attribute("cx")))
    width = float(page.get_attribute("#timeline svg", "width")) - 62
    days = [(float(mark.get_attribute("cx")) - 62) / width * 10 for mark in marks]
    assert days == pytest.approx([4, 6, 8.1], abs=0.02)
    marks[0].click()
    assert engine.alerts()[0].message in page.inner_text("#incidents .picked")

    engine = learned(*switching())
    page, mover = show(report_page(engine)), engine.movers()[0]
    assert f"{mover.gained[0]}, {mover.gained[1]}" in page.locator("#movers tr").nth(1).text_content()
    page.locator("#movers button").first.click()
    assert page.locator("#chosen .name").all_inner_texts() == [str(mover.node)]


def test_nothing_sticks_out_of_a_narrow_screen(show):
    src, dst = ([f"{node}@{'long' * 12}.example.org" for node in end] for end in THREE[:2])
    engine = learned(src, dst, THREE[2], rivals={"static": {}})
    for text in (report_page(engine, title="long" * 20), comparison_page(engine)):
        page = show(text)
        page.set_viewport_size({"width": 320, "height": 600})
        page.wait_for_timeout(300)
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 320


def test_ids_labels_and_titles_stay_text(show, tmp_path):
    src, dst = np.random.default_rng(0).choice(HOSTILE, (2, 60)).tolist()
    (tmp_path / "labels").write_text("".join(f"{name},{name}\n" for name in HOSTILE))
    page = show(report_page(learned(src, dst, np.arange(60), window="10"), tmp_path / "labels", HOSTILE[1]))
    for name in HOSTILE:
        page.fill("#search", name)
        page.press("#search", "Enter")
    assert page.locator("#chosen .name").all_text_contents() == HOSTILE
    assert set(page.locator("#groups .name").all_text_contents()) == set(HOSTILE)
    assert page.title().startswith(HOSTILE[1])
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_a_lone_node_can_be_clicked_and_its_large_id_is_not_rounded(show):
    engine = learned([2**62 + 1], [5], [0])
    engine.forget(5)
    page = show(report_page(engine))
    page.click("#stage")
    assert page.locator("#chosen .name").all_inner_texts() == [str(2**62 + 1)]


def test_one_window_has_a_picture_but_no_scores(show):
    page = show(report_page(learned(["a", "b"], ["a", "c"], [0, 1], bipartite=True)))
    assert page.inner_text("#verdict") == "No link of this kind has been scored yet."
    assert page.is_disabled("#play")
    page.fill("#search", "a")
    page.press("#search", "Enter")
    assert sorted(page.locator("#chosen .name").all_inner_texts()) == ["a (dst)", "a (src)"]


def test_a_model_without_vectors_has_charts_and_drift_alarms_but_no_animation(show):
    class Alarmed(Recency):
        @property
        def drifted(self):
            return self.network.windows == 5

    page = show(report_page(learned(*planted()[:3], model=Alarmed)))
    assert page.locator("#stage").count() == 0
    assert page.locator("#drifts li").all_inner_texts() == ["2024-01-05 · window 5"]
    assert page.locator("#scores .drift").count() == 1
    assert "drift alarm" in page.inner_text("#scores .legend") and "95%" in page.inner_text("#scores .legend")


def test_a_comparison_has_a_bar_for_each_model_and_cost(show):
    engine = Engine("1d", "recency", rivals={"retrofit": {}})
    engine.push(*planted()[:3])
    page = show(comparison_page(engine))
    bars = [page.locator(f"#{chart} rect").count() for chart in ("accuracy", "seconds", "memory")]
    assert bars == [3, 4, 4]  # The two models and the live rule; then the two and the other baselines.
    widths = [float(bar.get_attribute("width")) for bar in page.locator("#memory rect").all()]
    assert np.argmax(widths) == 1


def test_a_stated_unit_keeps_small_milliseconds_from_passing_for_unix_seconds():
    engine = Engine("5d", "recency", time_unit="ms")
    engine.push("a", "b", [0, 432_000_000])
    engine.flush()
    assert '"times":["day 0","day 5"]' in report_page(engine)
