"""Runs the manual's walkthroughs as they are written."""

import csv
import json
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from streamtemp import Engine
from streamtemp.cli import main
from tests.service.forked import Command

ROOT = Path(__file__).parent.parent


class Reader:
    """Types a page's blocks of shell and Python. The service gets a free port, and time to read its log."""

    def __init__(self, folder, stack, capsys, monkeypatch):
        self._folder, self._stack, self._capsys, self._monkeypatch = folder, stack, capsys, monkeypatch
        self.printed, self.names, self.service = {}, {}, None

    def follow(self, page):
        for language, block in re.findall(
            r"(?ms)^```(sh|python)\n(.*?)^```", (ROOT / "docs" / page).read_text()
        ):
            if language == "python":
                exec(block, self.names)
            for line in block.splitlines() if language == "sh" else ():
                self.printed[line] = self._type(shlex.split(line))
        assert self.service.stop(signal.SIGTERM) == 0

    def output(self, part):
        """What the first command with this text in it has printed."""
        return next(output for line, output in self.printed.items() if part in line)

    def nodes(self, part):
        return [row["node"] for row in json.loads(self.output(part))]

    def _type(self, words):
        if words[-1] == "&":
            arguments = ["0" if word == "8080" else word for word in words[1:-1]]
            self.service = self._stack.enter_context(Command(self._folder, *arguments))
            self._logs = [Path(word) for word in arguments[1:2] if Path(word).is_file()]
            return self.service.address()
        if words[0] == "curl":
            self.service.until(self._has_read_its_log)
            words = [word.replace("localhost:8080", self.service.address()) for word in words]
            ended = subprocess.run(
                [*words, "-sS", "--noproxy", "*", "--fail-with-body"], capture_output=True, text=True
            )
            assert not ended.returncode, (words, ended.stdout)
            return ended.stdout
        if words[0] == "python":
            self._monkeypatch.setattr(sys, "argv", words[2:])
            runpy.run_path(str(ROOT / f"{words[2].replace('.', '/')}.py"), run_name="__main__")
        else:
            with pytest.raises(SystemExit) as ended:
                main(words[1:])
            assert not ended.value.code, self._capsys.readouterr().err
        return self._capsys.readouterr().out

    def _has_read_its_log(self):
        status = httpx.get(f"{self.service.address()}/status", trust_env=False, timeout=600).json()
        return all(status["events"]["read"] == log.read_text().count("\n") for log in self._logs)


@pytest.fixture
def reader(tmp_path, capsys, monkeypatch):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield Reader(tmp_path, stack, capsys, monkeypatch)


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_the_shop(reader):
    reader.follow("shop.md")
    products, orders = {row["product"]: row for row in rows("products.csv")}, rows("orders.csv")
    bought = {row["product"] for row in orders if row["customer"] == "c7"}
    assert re.search(r"Served NDCG@10: blend leads buy-again .* a clear gap", reader.output("compare"))

    home = reader.nodes("max_repeats")
    brands = [products[item]["brand"] for item in home]
    assert len(home) == 10 and len(bought.intersection(home)) <= 5 and max(map(brands.count, brands)) <= 2
    untried = reader.nodes("exclude_seen") + reader.nodes("offset=5")
    assert len(set(untried) - bought) == 10
    assert {products[item]["in_stock"] for item in home + untried} == {"true"}
    assert any(item.startswith("sauce") for item in reader.nodes('"basket": ["pasta-acme"]'))
    assert {products[item]["aisle"] for item in reader.nodes("/similar")} == {"pantry"}
    assert len(reader.nodes("crisps-acme")) == 3

    assert json.loads(reader.output("/events"))["taken"] == 2
    shop = Engine.open("shop", read_only=True)
    assert not shop.rank("c7", ["pasta-acme"], exclude_seen=True) and not shop.knows("c9")
    mail = rows("mail.csv")
    assert not {"c8", "c9", "cookie-91"} & (
        {row["node"] for row in mail} | set(reader.output("audience").split())
    )
    assert not {"tea-acme", "milk-bell"} & {row["recommendation"] for row in mail}
    assert all(row["name"] == products[row["recommendation"]]["name"] and row["reason"] for row in mail)
    named = [
        row["reason"] for row in mail if row["reason"].startswith(("similar to", "bought with", "often"))
    ]
    assert named and not any("-" in reason for reason in named)
    assert [row["attributes"]["name"] for row in json.loads(reader.output("max_repeats"))] == [
        products[item]["name"] for item in home
    ]
    assert len(reader.names["mail"]) == len(mail) == 5 * len({row["node"] for row in mail}) > 1000


def test_the_servers_log(reader):
    reader.follow("server-log.md")
    assert json.loads(reader.output("/status"))["events"]["rejected"] == 0
    assert [page[:6] for page in reader.nodes("node=") + reader.nodes("basket=")] == ["/page/"] * 6
    written = [json.loads(line) for line in Path("alerts.jsonl").read_text().splitlines()]
    for alerts in (written, json.loads(reader.output("/alerts"))):
        assert (alerts[-1]["kind"], alerts[-1]["src"]) == ("fan-out", "10.9.9.9")


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    pages, broken = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], []
    for page in pages:
        for name, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken
    assert not [
        page.name
        for page in ROOT.glob("docs/*.md")
        if f"docs/{page.name}" not in (ROOT / "README.md").read_text()
    ]
