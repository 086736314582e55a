import doctest
import pickle

from river import checks

from streamtemp.integrations import river as integration
from streamtemp.integrations.river import StreamRanker
from tests.streams import outcome, planted


def test_the_ranker_passes_rivers_checks():
    ranker = StreamRanker(window="10events")
    assert "check_reco_routine" in {check.__name__ for check in checks.yield_checks(ranker)}
    checks.check_estimator(ranker)


def test_the_docstrings_example_runs():
    result = doctest.testmod(integration)
    assert result.attempted and not result.failed


def test_a_pickled_ranker_goes_on_as_the_original_does():
    events = list(zip(*(column.tolist() for column in planted(events=800)[:3]), strict=True))
    rankers = [StreamRanker(window="1d")]
    for number, (user, item, time) in enumerate(events):
        if number == 450:
            rankers.append(pickle.loads(pickle.dumps(rankers[0])))
        for ranker in rankers:
            ranker.learn_one(user, item, number % 5, {"time": time})
    assert outcome(rankers[0].engine) == outcome(rankers[1].engine)
    assert rankers[0].engine.status()["events"]["read"] == 640
