"""Simple rules that see every event at once, as a yardstick for what a model serves.

    history      the source's own contacts, at three half-lives
    sequence     what others reached near its last items; and the same, weighing the sources that are most alike
    popularity   what is being reached now, at two half-lives

Where one has too few to offer, popularity fills its list.
"""

import numpy as np

from streamtemp.graph.associations import ALIKE, empty_associations, read_associations, related, seeds_of
from streamtemp.graph.history import empty_history, read_history
from streamtemp.graph.questions import Questions
from streamtemp.graph.recent import RECEIVED, SENT, RecentArrays
from streamtemp.graph.trends import read_trends
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import holds

RULES = 7


@kernel
def rule_lists(
    log: RecentArrays, questions: Questions, bans: tuple[tuple[Array, Array], ...], k: int
) -> Array:
    """The k best rows by each rule for each question, padded with -1: (len(bans), rules, questions, k).

    Each entry of `bans` has offsets, and each question's ascending rows.
    """
    lists = np.full((len(bans), RULES, len(questions.sources), k), -1, np.int32)
    history, found = empty_history(), empty_associations()
    for i, source in enumerate(questions.sources):
        cut = questions.cuts[i]
        contacts = read_history(log, source, cut, questions.times[i], history)
        seeds, weights = seeds_of(history, contacts)
        entries = read_associations(log, source, cut, seeds, weights, False, found)
        trending, heat = read_trends(log, cut)
        scores = np.zeros((RULES, max(contacts, entries, len(trending))), np.float32)
        for entry in range(1, contacts):
            to, back = history.events[entry, SENT], history.events[entry, RECEIVED]
            scores[0, entry], scores[1, entry] = to.medium + back.medium / 2, to.short + back.short
            scores[2, entry] = to.long
        for entry in range(1, entries):
            scores[3, entry], scores[4, entry] = related(found.counts, entry), found.counts[entry, ALIKE]
        for entry in range(len(trending)):
            scores[5, entry], scores[6, entry] = heat[entry, 0], heat[entry, 1]
        for own, (offsets, all_banned) in enumerate(bans):
            banned = all_banned[offsets[i] : offsets[i + 1]]
            for rule in range(RULES):
                rows = history.rows if rule < 3 else found.rows if rule < 5 else trending
                size = _extend(lists[own, rule, i], 0, rows, scores[rule], banned)
                _extend(lists[own, rule, i], size, trending, scores[6], banned)
    return lists


@kernel
def _extend(best: Array, first: int, rows: Array, scores: Array, banned: Array) -> int:
    """Fill a list from place `first` on with the best rows that score above 0. Returns how long it has become."""
    kept, size = np.zeros(len(best), np.float32), first
    for i in range(len(scores) if first < len(best) else 0):
        if (
            scores[i] > kept[-1]
            and not holds(banned, 0, len(banned), rows[i])
            and rows[i] not in best[:first]
        ):
            place, size = min(size, len(best) - 1), min(size + 1, len(best))
            while place > first and kept[place - 1] < scores[i]:
                best[place], kept[place], place = best[place - 1], kept[place - 1], place - 1
            best[place], kept[place] = rows[i], scores[i]
    return size
