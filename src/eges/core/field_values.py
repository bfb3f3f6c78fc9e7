"""How a field's cells become values: as they are, split at a separator, as buckets or as words."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from eges.core.arrays import Floats, Ints
from eges.core.choices import Kind
from eges.core.errors import EgesError
from eges.core.text import BLANKS, FLOAT_INTEGER, MISSING

_MAX_UNREADABLE = 0.05
_DECIMAL_COMMA = r"\d,(\d\d?|\d{4,})[\p{Sc}\pZ]*$"
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"


class Field(BaseModel, frozen=True):
    """One side field's rule. The manifest keeps it, so that new items are read in the same way."""

    name: str
    kind: Kind = "category"
    separator: str | None = None
    bounds: tuple[float, ...] = ()  # between a number's buckets
    decimal_comma: bool = False  # which settles whether 1,200 is above a thousand

    @classmethod
    def fit(
        cls, name: str, column: pa.Array, kind: Kind | None, separator: str | None, buckets: int
    ) -> Self:
        """The rule for a column of lists of text. What the config leaves open, the cells decide."""
        is_inferred = not kind and not separator
        if is_inferred:
            kind, separator = _infer(_cells(column, None)[1])
        if kind != "number":
            return cls(name=name, kind=kind or "category", separator=separator)
        cells = _cells(column, separator)[1]
        comma = bool(pc.any(pc.match_substring_regex(cells, _DECIMAL_COMMA)).as_py())
        numbers = _numbers(cells, comma)
        unreadable = np.isnan(numbers)
        if not is_inferred and unreadable.sum() > _MAX_UNREADABLE * len(numbers):
            raise EgesError(
                f"The field {name!r} is listed as a number, but has values such as "
                f"{cells[unreadable.argmax()].as_py()!r}. Empty them, or change fields.kinds."
            )
        bounds = _bounds(numbers[~unreadable], buckets)
        return cls(name=name, kind=kind, separator=separator, bounds=bounds, decimal_comma=comma)

    def values(self, column: pa.Array) -> tuple[Ints, pa.Array]:
        """Each value that is not missing, spelled one way, with the number of its item."""
        items, cells = _cells(column, self.separator)
        if self.kind == "text":
            words = _words(cells)
            is_word = pc.not_equal(words.flatten(), "")
            owners = words.value_parent_indices().filter(is_word)
            return items[owners], words.flatten().filter(is_word)
        if self.kind == "number":
            numbers, ends = _numbers(cells, self.decimal_comma), [-np.inf, *self.bounds, np.inf]
            labels = pa.array([f"[{ends[i]}, {ends[i + 1]})" for i in range(len(ends) - 1)])
            known = ~np.isnan(numbers)
            return items[known], labels.take(np.searchsorted(self.bounds, numbers[known], "right"))
        return items, cells


def _cells(column: pa.Array, separator: str | None) -> tuple[Ints, pa.Array]:
    items, cells = column.value_parent_indices().to_numpy(), column.flatten()
    cells = pc.utf8_normalize(cells, "NFC")  # macOS may save an accent apart from its letter
    if separator:
        # N/A is missing, even where a slash separates values.
        whole = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
        parts = pc.split_pattern(whole, separator)
        items, cells = items[parts.value_parent_indices()], parts.flatten()
    cells = pc.replace_substring_regex(pc.utf8_trim(cells, BLANKS), FLOAT_INTEGER, r"\1")
    present = pc.invert(pc.is_in(cells, pa.array([*MISSING, None])))
    return items[np.asarray(present)], cells.filter(present)


def _infer(cells: pa.Array) -> tuple[Kind, str | None]:
    """Whole numbers stay categories, since brands and shops are often numbered."""
    distinct = cells.unique()
    if len(distinct) > 32:
        numbers = _numbers(distinct, decimal_comma=False)
        if np.isnan(numbers).mean() > _MAX_UNREADABLE:
            numbers = _numbers(distinct, decimal_comma=True)
        if np.isnan(numbers).mean() <= _MAX_UNREADABLE and (numbers % 1 > 0).mean() > 0.1:
            return "number", None
        is_phrase = np.asarray(pc.list_value_length(_words(distinct))) >= 3
        if len(distinct) > len(cells) / 2 and is_phrase.mean() > 0.5 and not _has_bars(distinct):
            return "text", None
    return "category", "|" if _has_bars(distinct) else None


def _has_bars(distinct: pa.Array) -> bool:
    return bool(np.sum(pc.match_substring(distinct, "|").to_numpy(False)) > len(distinct) / 3)


def _bounds(numbers: Floats, buckets: int) -> tuple[float, ...]:
    """Quantiles. A number that fills several buckets, as 0 often does, gets one to itself."""
    if not len(numbers):
        return ()
    bounds = np.quantile(numbers, np.arange(buckets) / buckets, method="higher")
    distinct = np.unique(numbers)
    after_common = distinct[1:][np.isin(distinct[:-1], bounds[1:][np.diff(bounds) == 0])]
    return tuple(np.union1d(bounds, after_common)[1:])


def _numbers(cells: pa.Array, decimal_comma: bool) -> Floats:
    """NaN where unreadable."""
    cells = pc.replace_substring_regex(cells, r"\p{No}", "?")  # or NFKC would make 10² into 102
    cells = pc.utf8_normalize(cells, "NFKC")  # full-width digits
    cells = pc.replace_substring_regex(cells, r"[\p{Sc}\pZ]", "")  # currency signs and spaces
    group, point = (".", ",") if decimal_comma else (",", ".")
    is_grouped = pc.match_substring_regex(cells, rf"^-?[1-9]\d*([{group}]\d{{3}})+([{point}]\d+)?$")
    cells = pc.if_else(is_grouped, pc.replace_substring(cells, group, ""), cells)
    cells = pc.replace_substring(cells, ",", ".")
    readable = pc.if_else(pc.match_substring_regex(cells, _PLAIN_NUMBER), cells, None)
    return np.asarray(readable.cast(pa.float64()))


def _words(cells: pa.Array) -> pa.Array:
    """Runs of letters and digits, in lower case. Chinese has no spaces, so each sign is a word."""
    text = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    text = pc.replace_substring_regex(text, r"\p{Han}", r" \0 ")
    text = pc.replace_substring_regex(text, r"[^\pL\pM\pN]+", " ")
    return pc.split_pattern(pc.utf8_trim(text, " "), " ")
