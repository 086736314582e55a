import numpy as np
import pyarrow as pa

from streamtemp.graph.attributes import MOST_TOKENS, tokenise


def groups(**columns):
    """The sets of places that share a token."""
    places, tokens, counts = tokenise(
        {name: pa.array(cells) for name, cells in columns.items()}, len(next(iter(columns.values())))
    )
    return sorted(places[tokens == token].tolist() for token in range(len(counts)))


def test_categories_and_lists_match_whatever_their_case_and_blanks():
    assert groups(genre=["Drama|War", "war", " drama | Noir", ""]) == [[0, 1], [0, 2]]


def test_equal_values_of_two_columns_are_two_tokens():
    assert groups(a=["x", "x", "y", "z"], b=["p", "q", "x", "x"]) == [[0, 1], [2, 3]]


def test_unique_codes_and_constants_give_no_token():
    numbers = [str(number) for number in range(200)]
    assert groups(serial=numbers, code=[f"A-{number}" for number in numbers], shop=["main"] * 200) == []


def test_numbers_fall_into_deciles_unless_they_are_codes():
    assert groups(price=[f"{number},5" for number in range(100)]) == np.arange(100).reshape(10, 10).tolist()
    assert (
        groups(maker_id=[str(number // 2) for number in range(100)]) == np.arange(100).reshape(50, 2).tolist()
    )


def test_short_text_gives_its_words():
    assert (
        groups(title=[f"No{n} ({1990 + n // 20})" for n in range(40)])
        == np.arange(40).reshape(2, 20).tolist()
    )


def test_a_node_keeps_its_rarest_tokens():
    common = "|".join(map("tag{}".format, range(50)))
    found = groups(tags=[f"{common}|rare", f"{common}|rare", common, "other"])
    assert [0, 1] in found and sum(0 in group for group in found) == MOST_TOKENS
