import numpy as np

from streamtemp.numeric.row_map import highest


def test_the_highest_scores_are_found_up_to_near_ties_and_zeros_never():
    scores = np.random.default_rng(0).lognormal(0, 3, 2000).astype(np.float32)
    scores[::2] = 0
    places = highest(scores, 96)
    assert len(set(places)) == 96 and scores[places].min() * 1.13 > np.delete(scores, places).max()
    assert highest(scores, 1500).tolist() == list(range(1, 2000, 2))
    assert not len(highest(scores[::2].copy(), 5))
