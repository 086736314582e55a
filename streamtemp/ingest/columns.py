"""Turn whatever a caller or a file gives as a column into one plain Arrow array."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from numbers import Integral, Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.events import Faults
from streamtemp.numeric.arrays import read_only
from streamtemp.numeric.jit import Array

NOT_TEXT = "the text is not UTF-8 (see --encoding)"
BLANKS = " \t\xa0\u3000\ufeff"
_TEXT = pa.string()
_REFUSALS = (pa.ArrowException, TypeError, ValueError, OverflowError)


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes | pa.Scalar) or not hasattr(value, "__iter__")


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def column(values: Any, what: str) -> pa.Array:
    """One array from a scalar, an iterable, or a numpy, pandas, polars or Arrow column. `what` names it in errors."""
    try:
        if isinstance(values, np.ndarray | np.datetime64) and values.dtype.kind == "M":
            values = np.atleast_1d(values).astype(
                "datetime64[us]"
            )  # Arrow knows no minutes, hours or months.
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return decoded(values)
        if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "index"):
            return decoded(pa.chunked_array(values))
        values = [values] if is_scalar(values) else values if hasattr(values, "dtype") else list(values)
        return decoded(_from_python(values))
    except _REFUSALS as error:
        raise InputError(f"The {what} must be one column with values of one kind ({error}).") from error


def _from_python(values: Any) -> pa.Array:
    """Arrow infers no type for integers past 63 bits, or for numbers among text."""
    try:
        return pa.array(values, from_pandas=True)
    except (OverflowError, pa.ArrowTypeError, pa.ArrowInvalid):
        if all(isinstance(value, Integral | None) for value in values):
            with suppress(OverflowError):
                return pa.array(values, pa.uint64())
        return pa.array(
            [str(value) if isinstance(value, Number) else value for value in values], from_pandas=True
        )


def decoded(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One chunk, without dictionary encoding, and with any kind of text as Arrow's plain string."""
    if isinstance(values, pa.ChunkedArray):
        chunks = [decoded(chunk) for chunk in values.chunks or [pa.nulls(0)]]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(values, pa.DictionaryArray):
        return decoded(values.dictionary).take(values.indices)
    if isinstance(values, pa.LargeStringArray | pa.StringViewArray):
        return values.cast(pa.string())
    is_bytes = isinstance(values, pa.LargeBinaryArray | pa.BinaryViewArray)
    return values.cast(pa.binary()) if is_bytes else values


def as_text(values: pa.Array, faults: Faults) -> pa.Array:
    """Any column as trimmed text with no nulls. Bytes that are not UTF-8 are emptied, and added to `faults`."""
    if isinstance(values.type, pa.UuidType):
        return pa.array([str(value or "") for value in values.to_pylist()], pa.string())
    if pa.types.is_fixed_size_binary(values.type):
        return pa.array([(value or b"").hex() for value in values.to_pylist()], pa.string())
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid:
        raw = [value or b"" for value in values.to_pylist()]
        broken = np.array([value.decode(errors="ignore").encode() != value for value in raw])
        faults[NOT_TEXT] = faults.get(NOT_TEXT, False) | broken
        texts = pc.if_else(broken, b"", values).cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"A column of {values.type} cannot be read as ids, times or weights.") from None
    texts = texts.fill_null("") if texts.null_count else texts
    codes = text_bytes(texts).view(np.int8)  # Bytes outside ASCII are negative.
    return pc.utf8_trim(texts, BLANKS) if codes.min(initial=127) <= ord(" ") else texts


def elements(values: pa.Array) -> list[str]:
    """A few values as text to show or to sample, with the elements of lists one after another."""
    while is_list(values.type):
        values = values.flatten()
    with suppress(InputError):
        return list(as_text(unchecked(decoded(values)), {}).to_pylist())
    return []


def unchecked(values: pa.Array) -> pa.Array:
    """Text as bytes, so that `as_text` checks it. A Parquet file does not promise that its text is UTF-8."""
    return values.view(pa.binary()) if values.type == pa.string() else values


def text_buffers(texts: pa.Array) -> tuple[Array, Array]:
    """The offsets and the bytes of a string array, without a copy. Value i is `data[offsets[i] : offsets[i + 1]]`."""
    _, ends, text = texts.buffers()
    offsets = read_only(ends or bytes(4), np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return offsets, read_only(text or b"", np.uint8)


def few_values(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """A column of some Python strings or integers of a known type. `pa.array` takes several times as long to begin."""
    if kind != _TEXT:
        return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(np.array(values, str(kind)))])
    texts = [value.encode() for value in values]
    offsets = array("i", accumulate(map(len, texts), initial=0))
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(texts)))


def text_bytes(texts: pa.Array) -> Array:
    """The bytes of a string array's values, end to end."""
    offsets, data = text_buffers(texts)
    return data[offsets[0] : offsets[-1]]


def mask(flags: pa.Array) -> Array:
    """Arrow's booleans as numpy's."""
    return np.asarray(flags.to_numpy(zero_copy_only=False))
