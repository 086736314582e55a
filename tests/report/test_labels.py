import pytest

from streamtemp.errors import InputError
from streamtemp.report.animation import Node
from streamtemp.report.labels import read_labels

NODES = [Node("007", None), Node("7", None), Node("zoë", None)]
SIDED = [Node("7", "src"), Node("7", "dst"), Node("8", "dst")]


@pytest.fixture
def read(tmp_path):
    def read(text, nodes=NODES, encoding="utf-8"):
        (tmp_path / "labels").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels", nodes)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "007,field work\nzoë,HQ",
        "\ufeff007;field work\r\n\r\nzoë;HQ\r\n7;\r\n",
        'Staff\nnode,label,age\n"007", "field work",40\n zoë , HQ,30\nstranger,HQ,20\n',
        "007\tfield work\rzoë\tHQ\rzoë\tHQ",
        ",team\n007,field work\nzoë,HQ",
        '007   "field work"\nzoë HQ\n',
    ],
)
def test_labels_read_the_same_however_they_were_saved(read, text):
    assert read(text) == ["field work", None, "HQ"]


def test_a_third_column_says_which_side_is_meant(read):
    assert read("7,film,dst\n8,book", SIDED) == [None, "film", "book"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody,HQ"], "labels no node"),
        ([""], "labels no node"),
        (["7,a\n7,b"], "two labels"),
        ([",node,team\n6,7,a\n7,007,b"], "row numbers"),
        (["7,film", SIDED], "both sides"),
        (["zoë,HQ", NODES, "cp1252"], "UTF-8"),
    ],
)
def test_labels_that_cannot_be_used_are_refused_with_the_cause(read, arguments, cause):
    with pytest.raises(InputError, match=cause):
        read(*arguments)
