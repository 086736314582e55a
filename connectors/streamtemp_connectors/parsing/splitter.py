"""Find the fields of delimited text.

pyarrow's reader has no comments, no physical line numbers, no runs of blanks and no `::`, and lets one stray
quote swallow the rows after it. One pass here does all that, so clean and dirty blocks take the same path.
"""

from functools import partial

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel

MAX_RECORD = 1 << 20  # bytes
STRAY_QUOTE, TOO_LONG = -1, -2  # A sound record's verdict is 0; a positive one is its wrong count of fields.
TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, COMMA, ZERO, NINE = b'\t\n\r "#%,09'


_rare_step = partial(kernel, _nrt=False)  # Called and not inlined, which keeps the main loop small.


@inline
def _byte(data: Array, i: int) -> int:
    """The end of the data reads as a line end. An unsigned index spares numba's test for negative ones."""
    return np.int64(data[np.uint64(i)]) if i < len(data) else LF  # type: ignore[return-value]


@inline
def _is_blank(byte: int, separator: int) -> bool:
    return byte <= SPACE and (byte == SPACE or byte == 0 or (byte == TAB and separator != TAB))


@inline
def _past_blanks(data: Array, i: int, separator: int) -> int:
    while _is_blank(_byte(data, i), separator):
        i += 1
    return i


@inline
def _ends_field(data: Array, i: int, separator: int, doubled: bool) -> bool:
    byte = _byte(data, i)
    if byte == separator:
        return not doubled or _byte(data, i + 1) == separator
    return byte <= CR and (byte == LF or byte == CR or (byte == TAB and separator == SPACE))  # noqa: SIM109


@inline
def _field_end(data: Array, i: int, separator: int, doubled: bool) -> int:
    while True:
        while _byte(data, i) > CR and _byte(data, i) != separator:  # Nearly all the time is spent here.
            i += 1
        if _ends_field(data, i, separator, doubled):
            return i
        i += 1


@_rare_step
def _outline(data: Array, i: int, separator: int, doubled: bool, time: int) -> tuple[int, int, int, int]:
    """The line from i, were quotes plain text: its end, its fields, and the digits and the length of field `time`."""
    fields = digits = length = 0
    while True:
        end = _field_end(data, i, separator, doubled)
        if fields == time:
            length = end - i
            for place in range(i, end):
                digits += ZERO <= data[place] <= NINE
        fields += 1
        if _byte(data, end) == LF or _byte(data, end) == CR:
            return end, fields, digits, length
        i = end + 1 + doubled


@_rare_step
def _is_like(
    data: Array, first: int, other: int, separator: int, doubled: bool, time: int, final: bool
) -> bool:
    """Whether the whole line at `other` is a row like that at `first`: as many fields, and a time of the same shape."""
    _, fields, digits, length = _outline(data, first, separator, doubled, time)
    end, its_fields, its_digits, its_length = _outline(data, other, separator, doubled, time)
    alike = time < 0 or (
        digits > 0 and its_digits > 0 and abs(digits - its_digits) + abs(length - its_length) <= 8
    )
    return alike and fields == its_fields and (final or end < len(data))


@_rare_step
def _is_unquoted_row(data: Array, i: int, separator: int, doubled: bool, least: int) -> bool:
    """Whether the line from i leaves no quote open, and needs every separator in it to have `least` fields."""
    end, fields, _, _ = _outline(data, i, separator, doubled, least)
    quotes = 0
    for place in range(i, end):
        quotes += data[place] == QUOTE
    return fields == least and quotes % 2 == 0


@inline
def _closing_quote(
    data: Array,
    at: int,
    i: int,
    final: bool,
    max_breaks: int,
    separator: int,
    doubled: bool,
    time: int,
    row: int,
) -> tuple[int, int]:
    """The first lone quote after the one at i, in the record that starts at `at`, and the line ends on the way.

    It is -1 past the limits, or once the field would hold another row, or both a line end and `row` separators.
    """
    breaks = separators = 0
    i += 1
    while i < len(data):
        if data[i] == QUOTE:
            if _byte(data, i + 1) != QUOTE:
                break
            i += 1
        breaks += data[i] == CR or (data[i] == LF and data[i - 1] != CR)
        separators += data[i] == separator
        if breaks > max_breaks or i > at + MAX_RECORD or (breaks and separators >= row):
            return -1, 0
        if (data[i] == LF or data[i] == CR) and _is_like(data, at, i + 1, separator, doubled, time, final):
            return -1, 0
        i += 1
    return i, breaks


@kernel
def split(
    data: Array,
    final: bool,
    separator: int,
    doubled: bool,
    least: int,
    time: int,
    slots: Array,
    max_lines: int,
    max_breaks: int,
    spans: Array,
    records: Array,
) -> tuple[int, int, int]:
    """Split whole records until `records` is full. Returns how many, and the bytes and lines that they took.

    A record has from `least` to `len(slots)` fields, of which `time` is the time's, or -1 if it has none.
    Field f goes to `spans[slots[f]]`, unless that is -1.
    A span is (start, end), with the end negated if it was quoted. A record is (start, end, line, verdict).
    """
    count = at = line = 0
    while at < len(data) and count < len(records) and line < max_lines:
        i = _past_blanks(data, at, separator)
        fields = filled = breaks = verdict = 0
        marked = _byte(data, i) == HASH or _byte(data, i) == PERCENT
        if marked and (_byte(data, i + 1) <= SPACE or _byte(data, i + 1) == _byte(data, i)):
            i = _field_end(data, i, LF, False)
        while True:
            slot = slots[fields] if fields < len(slots) else -1
            start, end, sign = i, -1, 1
            if _byte(data, i) == QUOTE:
                # A quote that would put a whole row inside an id or a time is a stray one.
                row = (least - 1) * (1 + doubled) if slot >= 0 else MAX_RECORD
                close, crossed = _closing_quote(
                    data, at, i, final, max_breaks - breaks, separator, doubled, time, row
                )
                if close == len(data) and not final:
                    return count, at, line
                after = close + 1 if separator == SPACE else _past_blanks(data, close + 1, separator)
                is_closed = 0 <= close < len(data)
                encloses = is_closed and _ends_field(data, after, separator, doubled)
                # Files with other separators than these seldom quote anything, so there a stray quote is text.
                is_strict = separator in (COMMA, SPACE)
                # Whether the quote would join several fields matters only where it is in doubt.
                joins = not (encloses and is_strict) and close > _field_end(data, i, separator, doubled)
                if encloses and joins and not (is_strict or crossed or breaks) and fields < least:
                    encloses = not _is_unquoted_row(data, at, separator, doubled, least)
                if encloses:
                    start, end, sign, i = _past_blanks(data, i + 1, SPACE), close, -1, after
                    breaks += crossed
                elif slot >= 0 and is_strict and (joins or not is_closed):
                    verdict = STRAY_QUOTE  # But `"Amber" (Live)` is text.
            if end < 0:
                i = end = _field_end(data, i, separator, doubled)
            while end > start and _is_blank(_byte(data, end - 1), SPACE):
                end -= 1
            fields += 1
            filled = fields if end > start else filled
            if slot >= 0:
                spans[slot, count, 0], spans[slot, count, 1] = start, end * sign
            if separator == SPACE:
                i = _past_blanks(data, i, separator)
            if _byte(data, i) == LF or _byte(data, i) == CR:
                break
            if separator != SPACE:
                i = _past_blanks(data, i + 1 + doubled, separator)

        if i - at > MAX_RECORD:
            verdict, filled = TOO_LONG, 1
        elif not final and i + (_byte(data, i) == CR) >= len(data):
            break
        elif verdict == 0 and (fields < least or filled > len(slots)):
            verdict = fields
        if verdict and breaks:  # The quote was a stray one, so the next lines are rows of their own.
            i, breaks, verdict = _field_end(data, at, LF, False), 0, STRAY_QUOTE
        if filled and not (marked and verdict > 0):  # `#tag,ann,5` is a row, and `#a note` is not.
            records[count, 0], records[count, 1], records[count, 2], records[count, 3] = at, i, line, verdict
            if verdict:
                spans[:, count] = 0
            count += 1
        if i + (_byte(data, i) == CR and not final) >= len(data):
            return count, i, line + breaks
        at = i + 1 + (_byte(data, i) == CR and i + 1 < len(data) and data[i + 1] == LF)
        line += breaks + 1
    return count, at, line


@kernel
def gather(data: Array, spans: Array) -> tuple[Array, Array, bool]:
    """The offsets and bytes of an Arrow string array that holds the spans, and whether all is ASCII."""
    size = 0
    for row in range(len(spans)):
        size += abs(spans[row, 1]) - spans[row, 0]
    offsets, text = np.empty(len(spans) + 1, np.int32), np.empty(size, np.uint8)
    offsets[0] = size = bits = 0
    for row in range(len(spans)):
        i, end = spans[row, 0], spans[row, 1]
        while i < end:
            text[np.uint64(size)] = data[np.uint64(i)]
            size, i = size + 1, i + 1
        while i < -end:
            text[size] = data[i]
            size, i = size + 1, i + 1 + (data[i] == QUOTE)
        offsets[row + 1] = size
    for i in range(size):
        bits |= text[i]
    return offsets, text[:size], bits < 128
