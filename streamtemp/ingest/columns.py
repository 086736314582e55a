"""Whatever a caller passes as ids, times or weights, as one Arrow array of a known type."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.numeric.jit import Array

_REFUSALS = (pa.ArrowException, TypeError, ValueError, OverflowError)


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes | pa.Scalar) or not hasattr(value, "__iter__")


def column(values: Any, what: str) -> pa.Array:
    """A scalar, an iterable, or a numpy, pandas, polars or Arrow column."""
    try:
        if is_scalar(values):
            values = pa.array([values], from_pandas=True)
        elif hasattr(values, "__arrow_c_stream__") and not hasattr(values, "index"):
            values = pa.chunked_array(values)
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values if hasattr(values, "dtype") else list(values), from_pandas=True)
    except _REFUSALS as error:
        raise InputError(f"The {what} must be one column with values of one kind ({error}).") from error
    array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def id_column(values: Any, expected: pa.DataType | None) -> pa.Array:
    """Ids as string or int64, whichever is expected. Missing ones are null."""
    ids, types = column(values, "ids"), pa.types
    if ids.null_count == len(ids):
        return pa.nulls(len(ids), expected or pa.string())
    text = types.is_string(ids.type) or types.is_large_string(ids.type) or types.is_string_view(ids.type)
    # pandas turns a column of integers into floats as soon as one is missing.
    if not (text or types.is_integer(ids.type) or types.is_floating(ids.type)):
        raise InputError(f"Ids must be text or integers, not {ids.type}.")
    kind = pa.string() if text else pa.int64()
    try:
        ids = ids if ids.type == kind else ids.cast(kind)
    except pa.ArrowException as error:
        raise InputError(f"Ids must be text, or integers of 64 bits with a sign ({error}).") from error
    if expected is not None and ids.type != expected:
        have, given = ("integers", "text") if text else ("text", "integers")
        raise InputError(f"The ids here are {have}, so they cannot be given as {given}.")
    return ids


def time_column(values: Any) -> tuple[Array, bool]:
    """Bare numbers, or else dates as microseconds, and whether they were dates. A missing time is unusable."""
    if isinstance(values, np.ndarray | np.datetime64) and values.dtype.kind == "M":
        values = np.atleast_1d(values).astype("datetime64[us]")  # Arrow knows no minutes, hours or months.
    times, types = column(values, "times"), pa.types
    if types.is_integer(times.type) and not times.null_count:
        return times.to_numpy(), False
    if types.is_integer(times.type) or types.is_floating(times.type) or types.is_null(times.type):
        return times.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), False
    try:
        if times.type in (pa.string(), pa.large_string(), pa.string_view()):
            times = _iso_dates(times.cast(pa.string()))
        micros = times.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    except pa.ArrowException as error:
        raise InputError(f"Times must be numbers, dates or ISO 8601 text ({error}).") from error
    return micros.fill_null(np.iinfo(np.int64).min).to_numpy(), True


def _iso_dates(texts: pa.Array) -> pa.Array:
    """Arrow parses dates either all with a zone or all without."""
    zoned = pc.match_substring_regex(texts, r"[T ].*[Z+-]")
    local = pc.and_not(pc.not_equal(texts, ""), zoned)
    with_zone = pc.if_else(zoned, texts, None).cast(pa.timestamp("us", "UTC")).cast(pa.timestamp("us"))
    return pc.coalesce(with_zone, pc.if_else(local, texts, None).cast(pa.timestamp("us")))


def weight_column(values: Any) -> Array:
    try:
        weights: Array = (
            column(values, "weights").cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        )
    except pa.ArrowException as error:
        raise InputError(f"Weights must be numbers ({error}).") from error
    return weights
