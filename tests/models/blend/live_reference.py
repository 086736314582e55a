"""The features that `blend` reads as of a question, in plain numpy, for a small directed log in time order.

The log must have under 32 nodes, no node over 24 events in one direction and no pair over 8, so that
nothing is cut short.
"""

import numpy as np

from tests.models.blend.reference import closeness, recency, unit

NEVER = np.inf


def rank(ahead):
    return 256 / (1 + ahead)


def nth(ages, place):
    return ages[place] if -len(ages) <= place < len(ages) else NEVER


def history(own, other, age, turns, nodes):
    """The source's events in one direction, which `own` marks, summed up for each node at their `other` end."""
    later = np.array([len(set(age[own & (age < a)])) for a in age])
    found = {}
    for node in range(nodes):
        pair = own & (other == node)
        ages, last = np.unique(age[pair]), np.flatnonzero(pair).max(initial=-1)
        hours = abs((ages / 3600 + 12) % 24 - 12)
        values = {
            name: (0.5 ** (later[pair] / life)).sum()
            for name, life in (("short", 0.7), ("medium", 3), ("long", 20))
        }
        values |= {"times": len(ages), "age": nth(ages, 0), "previous": nth(ages, 1)}
        values["interval"] = np.diff(ages).mean() if len(ages) > 1 else NEVER
        values["daily"] = (np.maximum(1 - hours / 3, 0) * (ages > 43_200)).sum()
        values["turns"], values["since"] = (turns[last], len(age) - last) if len(ages) else (NEVER, NEVER)
        values["rank"] = len(set(other[last + 1 :][own[last + 1 :]])) if len(ages) else NEVER
        for name, value in values.items():
            found.setdefault(name, np.zeros(nodes))[node] = value
    return found


def follows(src, dst, age, source, nodes):
    """What the source sent at its next timestamp after each earlier event that was like its last one."""
    own, counts = np.flatnonzero((src == source) | (dst == source)), np.zeros(nodes)
    sent = own[src[own] == source]
    for event in own[:-1]:
        later = sent[sent > event]
        if (
            (src[event], dst[event]) == (src[own[-1]], dst[own[-1]])
            and len(later)
            and age[later[0]] < age[event]
        ):
            ages = np.unique(age[later])
            np.add.at(counts, dst[later[age[later] == ages[-1]]], 0.5 ** ((len(ages) - 1) / 40))
    return counts


def steps(times):
    """A source's steps rise by 1 with each new timestamp, and by 3 after a pause of half an hour."""
    gaps = np.diff(times, prepend=times[:1])
    return np.cumsum(1 * (gaps > 0) + 2 * (gaps > 1800))


def associations(src, dst, time, source, seeds, weights, nodes):
    found = {
        name: np.zeros(nodes)
        for name in ("next", "after_last", "after", "before", "together", "alike", "support")
    }
    weights, likeness = weights / weights.sum(), np.zeros(nodes)
    for seed, weight in zip(seeds, weights, strict=True):
        likeness[np.unique(src[dst == seed])] += weight / np.log2(2 + (dst == seed).sum())
    likeness[source] = 0
    for seed, weight in zip(seeds, weights, strict=True):
        for visit in np.flatnonzero(dst == seed):
            own, share = np.flatnonzero(src == src[visit]), weight / (2 + (dst == seed).sum())
            at, step = own.searchsorted(visit), steps(time[own])
            dilution = max((step == step[at]).sum() - 1, 1) ** -0.5
            for place, distance in enumerate(step - step[at]):
                if place == at or (distance and abs(place - at) > 6):
                    continue
                node, near = dst[own[place]], 1 / max(abs(distance), 1)
                if distance > 0 and seed == seeds[0]:
                    found["next"][node] += share * (step[place - 1] == step[at])
                    found["after_last"][node] += share * near
                kind = "after" if distance > 0 else "before" if distance else "together"
                found[kind][node] += share * near * dilution
                found["alike"][node] += likeness[src[visit]] ** 2 * dilution * near
                found["support"][node] += 1
    return found


def acquaintances(src, dst, time, source, shorts, nodes):
    onward, shared, copied = np.zeros((3, nodes))
    own = np.flatnonzero((src == source) | (dst == source))[::-1]
    for place, contact in enumerate(list(dict.fromkeys(src[own] + dst[own] - source))[:8], 1):
        for counts, others in ((onward, dst[src == contact]), (shared, src[dst == contact])):
            np.add.at(
                counts, others[::-1], min(shorts[contact], 1) ** 0.5 / place / (4 + np.arange(len(others)))
            )
    for place, event in enumerate(np.flatnonzero(dst == source)[::-1][:8], 1):
        np.add.at(
            copied,
            dst[(src == src[event]) & (time == time[event]) & (np.arange(len(src)) != event)],
            1 / place,
        )
    return onward, shared, copied


def heats(src, dst, nodes):
    """An event is a vote, unless its source is among the last eight to have reached its destination."""
    votes = np.array([src[i] not in src[:i][dst[:i] == dst[i]][-8:] for i in range(len(src))])
    later = votes.sum() - votes.cumsum()
    return [np.bincount(dst, votes * 0.5 ** (later / life), nodes) for life in (32, 256, 2048, 16_384)]


def standing(amounts, is_new):
    """Each node's share of the best new one's amount, and its rank feature."""
    ahead = (amounts[is_new] > amounts[:, None] * 1.001).sum(axis=1)
    best = np.maximum(amounts, amounts[is_new].max(initial=1e-30))
    return amounts / best, rank(np.where(amounts > 0, ahead, NEVER))


def live_features(src, dst, time, vectors, source, now, closed_at, basket=()):
    """One source's features for each candidate, when it asks at `now`. The windows before `closed_at` are learned."""
    nodes, age, sent, received = len(vectors), now - time, src == source, dst == source
    turns = np.array([len(set(age[(sent | received) & (age <= a)]) - {0}) for a in age])
    to, back = history(sent, dst, age, turns, nodes), history(received, src, age, turns, nodes)
    seeds = np.argsort(to["rank"])[: min(12, np.count_nonzero(to["times"]))]
    weights = np.sqrt(to["medium"] * np.sqrt(to["short"]))[seeds]
    if len(basket):
        seeds, weights = np.array(basket), np.ones(len(basket))
    goes, heat = associations(src, dst, time, source, seeds, weights, nodes), heats(src, dst, nodes)
    onward, shared, copied = acquaintances(src, dst, time, source, to["short"] + back["short"], nodes)
    unmet = to["times"] == 0
    is_new = unmet & ~np.isin(np.arange(nodes), [source, *basket])
    related = standing(goes["after_last"] + goes["after"] + goes["together"] + goes["before"] / 2, is_new)
    alike, warm = standing(goes["alike"], is_new), standing(heat[2], unmet)
    reached = {place: np.array([nth(age[dst == node], place) for node in range(nodes)]) for place in (-1, 0)}
    active, own_ages = np.array([nth(age[src == node], -1) for node in range(nodes)]), np.unique(age[sent])

    fifth = [nth(age[dst == node][np.diff(src[dst == node], append=-1) != 0], -5) for node in range(nodes)]
    then = [np.array(heats(src[: i + 1], dst[: i + 1], nodes))[:, dst[i]] for i in np.flatnonzero(sent)[-16:]]
    usual = np.exp(np.log(np.array(then) + 1e-3).mean(axis=0)) if then else np.zeros(4)

    features = {}
    for name, own in (("to", to), ("back", back)):
        features |= {
            f"{name}_short": 64 * own["short"],
            f"{name}_medium": 64 * own["medium"],
            f"{name}_long": 16 * own["long"],
            f"{name}_times": own["times"],
            f"{name}_recency": recency(own["age"]),
            f"{name}_previous": recency(own["previous"]),
            f"{name}_turns": rank(own["turns"]),
            f"{name}_rank": rank(own["rank"]),
            f"{name}_since": recency(100 * own["since"]),
            f"{name}_last": 7
            * ((own["times"] > 0) & (own["age"] <= 1.0001 * (reached[-1] if own is to else active))),
        }
    features |= {name: 2000 * counts for name, counts in goes.items()}
    return features | {
        "reply_due": 7 * (back["age"] < to["age"]),
        "to_share": 64 * to["medium"] / (to["medium"].max() + 1e-6),
        "to_daily": 4 * to["daily"],
        "to_follows": 8 * follows(src, dst, age, source, nodes),
        "due": 8 * np.where(to["times"] > 1, to["age"], 0) / (to["interval"] + 1),
        "interval": recency(to["interval"]),
        "support": goes["support"],
        "related_share": 64 * related[0],
        "related_rank": related[1],
        "alike_share": 64 * alike[0],
        "alike_rank": alike[1],
        "onward": 200 * onward,
        "shared": 200 * shared,
        "copied": 32 * copied,
        "acquainted_rank": standing(onward + shared + copied, is_new)[1],
        "present_taste": closeness(unit(vectors) @ unit(weights @ vectors[seeds])),
        "heat_32": 16 * heat[0],
        "heat_256": 8 * heat[1],
        "heat_2048": 4 * heat[2],
        "heat_16384": 2 * heat[3],
        "hot_rank": standing(heat[1], unmet)[1],
        "warm_share": 64 * warm[0],
        "warm_rank": warm[1],
        "just_reached": recency(reached[-1]),
        "fifth_last": recency(np.array(fifth)),
        "first_reached": recency(reached[0]),
        "just_active": recency(active),
        "source_last": recency(nth(own_ages, 0)),
        "source_previous": recency(nth(own_ages, 1)),
        "source_called": recency(nth(age[received], -1)),
        "source_events": sent.sum(),
        "source_variety": len(set(dst[sent])),
        "source_size": (age[sent] == nth(own_ages, 0)).sum(),
        "source_novelty": 8 * to["medium"][to["times"] == 1].sum(),
        "source_heat_32": 16 * usual[0],
        "source_heat_2048": 4 * usual[2],
        "heat_agreement": 64 * np.minimum(heat[2] + 1, usual[2]) / np.maximum(heat[2] + 1, usual[2]),
        "fourth_active": recency(np.array([nth(age[src == node], -4) for node in range(nodes)])),
        "since_close": now - closed_at,
        "open_events": (time >= closed_at).sum(),
        "basket": 4 * len(basket),
    }
