"""How well does `blend` predict the next item of a sequence, beside SASRec and session kNN?

    STREAMTEMP_DATA=DIR python benchmarks/next_item.py {beauty,diginetica} [MODEL...] [--split validation]

Prints a row of docs/protocols.md for each model. Every model has one thread, learns the same sequences, and then
ranks all items for the same questions. It learns nothing from one question for the next.
"""

import argparse
import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from streamtemp import Engine

WINDOW = 3600  # Seconds. The data has no times, so events are put one second apart.


class Task(NamedTuple):
    """Sequences of items to learn, and to continue. Each of `asked` has its targets from its place in `firsts` on."""

    learned: list
    asked: list
    firsts: list
    k: int
    same_users: bool  # Whether `asked` continues `learned`, user by user. No item then repeats.

    def questions(self):
        """Each target with the items before it."""
        for items, first in zip(self.asked, self.firsts, strict=True):
            for place in range(first, len(items)):
                yield items[:place], items[place]


def sequences(table, owner):
    return table.groupby(owner)["item"].agg(list).tolist()


def beauty(folder, split):
    """A user's last item is the test, and the one before it is for validation."""
    users = sequences(pd.read_csv(folder / "amazon_beauty.csv.gz"), "user")
    asked = users if split == "test" else [items[:-1] for items in users]
    return Task([items[:-1] for items in asked], asked, [len(items) - 1 for items in asked], 10, True)


def diginetica(folder, split):
    """Every click of a test visit but the first is a target. The last 5,000 training visits are for validation."""
    table = pd.read_csv(folder / "diginetica.csv.gz")
    learned, asked = (sequences(table[table["split"] == part], "session") for part in ("train", "test"))
    if split == "validation":
        learned, asked = learned[:-5000], learned[-5000:]
    return Task(learned, asked, [1] * len(asked), 20, False)


def blend(task, arguments):
    """Train, and return a function that yields the list for each question. So do the other models."""
    owners = np.arange(len(task.learned)).repeat([len(items) for items in task.learned])
    items = np.concatenate(task.learned)
    if task.same_users:  # Users' numbers follow the items in this file, so their order would give hints.
        times = np.random.default_rng(0).permutation(len(owners))
        order = times[np.lexsort((times, owners))].argsort()
        owners, items = owners[order], items[order]
    engine = Engine(
        f"{WINDOW}s", settings=dict(arguments.set), bipartite=True, time_unit="s", seed=arguments.seed
    )
    engine.push(owners, items, np.arange(len(items)))
    engine.flush()

    def for_users():
        for ranking in engine.recommend_many(range(len(task.asked)), task.k, exclude_seen=True):
            yield [item for item, _ in ranking]

    def for_visits():
        """A visit's window never closes, and the visit is forgotten before the next begins."""
        start = -(-len(items) // WINDOW) * WINDOW
        for visitor, clicks in enumerate(task.asked, len(task.learned)):
            for second, click in enumerate(clicks[:-1], start):
                engine.push(visitor, click, second)
                yield [item for item, _ in engine.recommend(visitor, task.k, at=second + 1)]
            engine.forget(visitor, "src")

    return for_users if task.same_users else for_visits


def session_knn(task, arguments):
    from wsknn import WSKNN

    model = WSKNN(
        task.k, 100, "recent", 500, "quadratic", "log", return_events_from_session=not task.same_users
    )
    model.fit({number: [items, [number] * len(items)] for number, items in enumerate(task.learned)})

    def answers():
        for past, _ in task.questions():
            yield [item for item, _ in model.recommend([past, list(range(len(past)))]) or ()]

    return answers


def sasrec(task, arguments):
    import torch
    from cornac.data import SequentialDataset
    from cornac.models import SASRec

    torch.set_num_threads(1)
    clicks = [
        (owner, item, place) for owner, own in enumerate(task.learned) for place, item in enumerate(own)
    ]
    data = SequentialDataset.from_sit(clicks)
    size = {"embedding_dim": 64, "num_blocks": 1, "max_len": 10, "n_sample": 1024, "sample_alpha": 0}
    model = SASRec(**size, batch_size=256, n_epochs=arguments.epochs, seed=arguments.seed).fit(data)
    names = np.array(list(data.iid_map))

    def answers():
        for past, _ in task.questions():
            known = [data.iid_map[item] for item in past if item in data.iid_map]
            scores = model.score(0, known)
            if task.same_users:
                scores[known] = -np.inf
            best = np.argpartition(-scores, task.k)[: task.k]
            yield names[best[np.argsort(-scores[best])]].tolist()

    return answers


TASKS = {"beauty": beauty, "diginetica": diginetica}
MODELS = {"blend": blend, "knn": session_knn, "sasrec": sasrec}


def figures(task, lists):
    """Hit rate, NDCG and MRR of the top k."""
    ranks = np.array(
        [
            ranking.index(target) + 1 if target in ranking else np.inf
            for (_, target), ranking in zip(task.questions(), lists, strict=True)
        ]
    )
    return np.isfinite(ranks).mean(), np.mean(1 / np.log2(ranks + 1)), np.mean(1 / ranks)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--set", action="append", default=[], type=lambda text: text.split("=", 1))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=9, help="of SASRec")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"There is no model {unknown.pop()}. Choose from {', '.join(MODELS)}.")
    os.environ["STREAMTEMP_THREADS"] = "1"
    task = TASKS[arguments.task](Path(os.environ["STREAMTEMP_DATA"]), arguments.split)
    print(f"| model | HR@{task.k} | NDCG@{task.k} | MRR@{task.k} | training, CPU s | answers, CPU s |")
    for name in arguments.models or MODELS:
        if name == "blend":  # Kernels are compiled or loaded outside the timing.
            blend(task._replace(learned=task.learned[:3000]), arguments)
        start = time.process_time()
        answers = MODELS[name](task, arguments)
        trained = time.process_time()
        shown = " | ".join(f"{figure:.4f}" for figure in figures(task, answers()))
        print(
            f"| {name} | {shown} | {trained - start:.1f} | {time.process_time() - trained:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
