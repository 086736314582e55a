"""Turn whatever a caller passes as ids, times or weights into one Arrow array."""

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
    """One array from a scalar, an iterable, or a numpy, pandas, polars or Arrow column. `what` names it in errors."""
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


def time_column(values: Any) -> pa.Array:
    """Times as numbers, timestamps or text."""
    if isinstance(values, np.ndarray | np.datetime64) and values.dtype.kind == "M":
        values = np.atleast_1d(values).astype("datetime64[us]")  # Arrow knows no minutes, hours or months.
    times = column(values, "times")
    if pa.types.is_timestamp(times.type) or pa.types.is_date(times.type):
        return times
    return _numbers_or_text(times, "Times must be numbers or dates")


def weight_column(values: Any) -> pa.Array:
    """Weights as numbers or text."""
    weights = column(values, "weights")
    if pa.types.is_boolean(weights.type):
        return weights.cast(pa.int8())
    return _numbers_or_text(weights, "Weights must be numbers")


def _numbers_or_text(values: pa.Array, demand: str) -> pa.Array:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values
    try:
        texts = values.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise InputError(f"{demand}, not {values.type}.") from None
    if pc.match_substring_regex(texts, r"^\D+$").false_count == 0 < len(texts):
        raise InputError(f"{demand}, unlike {texts[0].as_py()!r}.")
    return texts


def mask(flags: pa.Array) -> Array:
    """Arrow's booleans as numpy's."""
    return np.asarray(flags.to_numpy(zero_copy_only=False))
