"""What libraries take for the bare job."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.race.replay import read_with_arrow
from benchmarks.survey.timing import Work, each, least


def reading(name):
    """Reading a file, and numbering its ids."""
    return Work(f"pyarrow reads {name}", lambda data: least(read_with_arrow, data.file(name)))


def _vectors(data):
    return np.random.default_rng(0).standard_normal((data.events // 20, 64), np.float32)


def _write(data):
    vectors = _vectors(data)
    table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 64)})
    return least(pyarrow.parquet.write_table, table, data.folder / "out.parquet")


def _nearest(data, together):
    """The seconds to find the ten best of all vectors, for each of so many queries at once."""
    vectors = _vectors(data)
    batches = [(vectors[i : i + together],) for i in range(200)]
    return each(lambda queries: np.argpartition(queries @ vectors.T, -10), batches) / together


WRITING = Work("pyarrow writes the vectors", _write)
ENCODING = Work("json encodes them", lambda data: least(json.dumps, _vectors(data)[:1000].tolist()))
SEARCH = Work("numpy searches once", lambda data: _nearest(data, 1))
SEARCH_ALL = Work("numpy searches for all", lambda data: _nearest(data, 100) * data.events / 20)
