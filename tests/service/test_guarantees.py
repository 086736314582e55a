import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "guarantees.md").read_text()
LINK = re.compile(r'\]\((\S+\.py) "(test_\w+)"\)')


def test_each_test_that_the_guarantees_name_exists():
    named = LINK.findall(PAGE)
    assert named
    assert [name for file, name in named if f"def {name}(" not in (DOCS / file).read_text()] == []


def test_each_guarantee_names_a_test():
    rows = [line for line in PAGE.splitlines() if line.startswith("| ") and not line.endswith("| tests |")]
    assert rows
    assert [row for row in rows if not LINK.search(row)] == []
