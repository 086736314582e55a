from datetime import datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest

from streamtemp.ingest.dates import ISO, NO_TIME, instant, instants

FORMS = [
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%d/%m/%Y %H:%M:%S.%f",
    "%d/%b/%Y:%H:%M:%S %z",
    "%a %b %d %H:%M:%S %Y",
    "%Y:%m:%d %H:%M:%S",
    "%Y%m%d%H%M%S",
    "%Y-%m-%d %H:%M:%S.%f UTC",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_column_reads_as_its_texts_do_one_by_one(form):
    random, first = np.random.default_rng(0), datetime(2023, 2, 20, tzinfo=timezone(timedelta(hours=5.5)))
    times = [first + timedelta(microseconds=step) for step in random.integers(3 * 10**12, size=300).tolist()]
    texts = [time.strftime(form) for time in times]
    places, digits = random.integers(len(texts[0]), size=300), random.integers(10, size=300)
    slips = [
        f"{text[:i]}{digit}{text[i + 1 :]}" for text, i, digit in zip(texts, places, digits, strict=True)
    ]
    leaps = [times[0].strftime(form.replace("%S", second)) for second in ("60", "61")]
    shortened = [text[: -1 - place % 7] for place, text in enumerate(texts)]
    column = pa.array(["left out", *texts, *slips, *leaps, *shortened, "", "é:10:10"])[1:]

    form = ISO if form.endswith("UTC") else form
    found = instants(column, form)
    assert found.tolist() == [instant(text, form) for text in column.to_pylist()]
    assert NO_TIME not in found[:300]
