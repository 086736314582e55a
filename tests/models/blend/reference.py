"""Every feature of `blend` in plain numpy, for a small directed log in daily windows.

Each entry is indexed [source, candidate], or broadcasts to that. The log must have under 32 nodes, so that no
list or walk is cut, and enough events a day for the half-lives to be counted in windows.
"""

import numpy as np

from streamtemp.sample import DAY

HALF_LIVES = {"instant": 1 / 4, "fast": 2, "slow": 16, "lasting": 256}


def recency(seconds):
    return 1e8 / (1 + seconds)


def unit(vectors):
    return vectors / np.sqrt((vectors**2).sum(axis=-1, keepdims=True) + 1e-12)


def closeness(cosines):
    return (1.02 + cosines) / (1.05 - cosines)


def shares(matrix):
    return matrix / (matrix.sum(axis=1, keepdims=True) + 1e-9)


def closed_features(src, dst, time, vectors):
    """The features that are read from closed windows, when all of these events have been learned."""
    nodes, day = len(vectors), time // DAY
    age = (day[-1] + 1) * DAY - time

    def pairs(values):
        matrix = np.zeros((nodes, nodes))
        np.add.at(matrix, (src, dst), values)
        return matrix

    def habits(own):
        """An event's weight falls with each later moment at which the same node has one."""
        later = [len(np.unique(time[(own == own[i]) & (time >= time[i])])) for i in range(len(own))]
        return pairs(2 ** (-np.array(later) / 3))

    left = {speed: 0.5 ** (age / DAY / days) for speed, days in HALF_LIVES.items()}
    last = np.full((nodes, nodes), np.inf)
    np.minimum.at(last, (src, dst), age)
    first = np.array([age[(src == node) | (dst == node)].max() for node in range(nodes)])
    slow, lasting, habit_out, habit_in = (
        pairs(left["slow"]),
        pairs(left["lasting"]),
        habits(src),
        habits(dst).T,
    )

    # A pair is one link in each window, which counts from its last event there.
    same = (src[:, None] == src) & (dst[:, None] == dst)
    is_link = ~np.triu(same & (day[:, None] == day), 1).any(axis=1)
    is_new = is_link & ~(same & (day[:, None] > day)).any(axis=1)
    links = {speed: pairs(share * is_link) for speed, share in left.items()}
    new = {speed: pairs(share * is_new) for speed, share in left.items()}

    # Later steps of a walk follow a node's counts as they were when its last window closed.
    idle = np.minimum(last.min(axis=0), last.min(axis=1))[:, None] - 1
    idle = idle // DAY
    first_step = shares(np.sqrt(slow + slow.T + 0.02 * (lasting + lasting.T)))
    step = shares(
        np.sqrt((slow + slow.T) * 2 ** (idle / 16) + 0.02 * (lasting + lasting.T) * 2 ** (idle / 256))
    )
    recent_step, met, not_home = shares(habit_out + habit_in), 1.0 * (step > 0), 1 - np.eye(nodes)
    two, two_recent = first_step @ step, recent_step @ step

    directions = unit(vectors)
    long_taste = unit(np.sqrt(slow + lasting) @ vectors)
    short_taste = unit((habit_out * (habit_out > 1e-3)) @ vectors)

    def of_source(values):
        return values[:, None]

    return {
        "sent_slow": 4 * slow,
        "sent_lasting": 4 * lasting,
        "sent_habit": 4 * habit_out,
        "sent_recency": recency(last),
        "received_slow": 4 * slow.T,
        "received_lasting": 4 * lasting.T,
        "received_habit": 4 * habit_in,
        "received_recency": recency(last.T),
        "seen": 3 * np.isfinite(last),
        "two_steps": 500 * two,
        "two_steps_recent": 500 * two_recent,
        "two_steps_number": met @ met,
        "three_steps": 500 * (two * not_home) @ step,
        "three_steps_recent": 500 * (two_recent * not_home) @ step,
        "three_steps_number": (two * not_home > 0) @ met,
        "cosine": closeness(directions @ directions.T),
        "long_taste": closeness(long_taste @ directions.T),
        "short_taste": closeness(short_taste @ directions.T),
        "vector_length": np.linalg.norm(vectors, axis=1),
        "links_in_instant": 4 * links["instant"].sum(axis=0),
        "links_in_fast": 4 * links["fast"].sum(axis=0),
        "links_in_slow": links["slow"].sum(axis=0),
        "links_in_lasting": links["lasting"].sum(axis=0),
        "new_in_instant": 4 * new["instant"].sum(axis=0),
        "new_in_fast": 4 * new["fast"].sum(axis=0),
        "new_in_slow": new["slow"].sum(axis=0),
        "new_in_lasting": new["lasting"].sum(axis=0),
        "reached_recency": recency(last.min(axis=0)),
        "links_out_instant": 4 * links["instant"].sum(axis=1),
        "links_out_fast": 4 * links["fast"].sum(axis=1),
        "links_out_slow": links["slow"].sum(axis=1),
        "new_out_fast": 4 * new["fast"].sum(axis=1),
        "active_recency": recency(last.min(axis=1)),
        "youth": recency(first),
        "degree": np.isfinite(last).sum(axis=0) + np.isfinite(last).sum(axis=1),
        "known": 3,
        "source_contacts": of_source(met.sum(axis=1)),
        "source_out_fast": of_source(links["fast"].sum(axis=1)),
        "source_out_slow": of_source(links["slow"].sum(axis=1)),
        "source_new_slow": of_source(new["slow"].sum(axis=1)),
        "source_in_fast": of_source(links["fast"].sum(axis=0)),
        "source_active": of_source(recency(last.min(axis=1))),
        "source_reached": of_source(recency(last.min(axis=0))),
        "source_youth": of_source(recency(first)),
    }


def attribute_features(has, links, contacts, present):
    """`has` is nodes by tokens, with the rarest tokens first. `contacts` and `present` are sources by nodes."""
    listed = has.any(axis=1)
    weighted = has * np.log(listed.sum() / has.sum(axis=0))

    def cosines(weights):
        left, right = (
            rows / (np.linalg.norm(rows, axis=1)[:, None] + 1e-9) for rows in (weights @ weighted, weighted)
        )
        return left @ right.T

    lifts = (contacts @ has + 0.5) / (np.outer(contacts @ listed, links @ has / links.sum()) + 0.5)
    return {
        "listed": listed,
        "attribute_cosine": 16 * cosines(contacts),
        "present_attributes": 16 * cosines(present),
        "rarest_lift": lifts[:, has.argmax(axis=1)] * listed,
        "best_lift": (lifts[:, None] * has).max(axis=2),
        "mean_lift": 4 * np.exp(np.log(lifts) @ has.T / 2) * listed,
    }
