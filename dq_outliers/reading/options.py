"""The options that settle what the reader would otherwise guess."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from dq_outliers import limits, wording
from dq_outliers.errors import InputError

_Setting = TypeVar("_Setting")

DeclaredType = Literal["number", "date", "boolean", "text"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]


def _checked_delimiter(delimiter: str) -> str:
    is_character = len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n'
    if not is_character and delimiter not in ("tab", "\\t", "space"):
        raise ValueError("the delimiter must be one character, `tab` or `space`")
    return delimiter


def _checked_encoding(encoding: str) -> str:
    try:
        "".encode(codecs.lookup(encoding).name)
    except LookupError:
        raise ValueError(f"there is no encoding {wording.named(encoding)}") from None
    return encoding


class ReadOptions(BaseModel):
    """How to read a file. Whatever is left out is found from the file's content."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True
    )

    sheet: str | None = Field(default=None, description="The sheet of a workbook.")
    encoding: Annotated[str, AfterValidator(_checked_encoding)] | None = Field(
        default=None, description="The encoding, if it is not UTF-8, UTF-16 or Windows-1252."
    )
    delimiter: Annotated[str, AfterValidator(_checked_delimiter)] | None = Field(
        default=None, description="The character between fields, `tab`, or `space` for any spaces."
    )
    quote: Literal['"', "'", "none"] | None = Field(
        default=None, description="The character around a field that holds delimiters, or `none`."
    )
    header: Annotated[int, Field(ge=1, le=limits.HEADER_LINE)] | Literal["none"] | None = Field(
        default=None, description="The header's line, or row in a sheet, from 1. Or `none`."
    )
    names: list[str] | None = Field(
        default=None, description="A name for each column, in place of the header's."
    )
    empty_rows: Literal["keep", "skip"] | None = Field(
        default=None, description="Whether a row whose cells are all empty is a record."
    )
    totals: bool | None = Field(
        default=None, description="Whether the last row holds totals, and is to be left out."
    )
    types: dict[str, DeclaredType] = Field(default={}, description="The types of some columns.")
    missing: list[str] | dict[str, list[str]] | None = Field(
        default=None,
        description="What stands for a missing value, in place of the usual markers: a list for"
        " all columns, or one for each of some. An empty cell is always missing.",
    )
    decimal: DecimalMark | None = Field(default=None, description="The decimal mark.")
    date_order: DateOrder | None = Field(
        default=None, description="The order of day, month and year in dates such as 03/04/26."
    )

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> ReadOptions:
        """The options, with any mistake as an `InputError`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            mistakes = error.errors()
            name = str(mistakes[0]["loc"][0])
            if name not in cls.model_fields:
                hint = wording.did_you_mean(name, cls.model_fields)
                raise InputError(f"The reader has no option {wording.named(name)}.{hint}") from None
            reasons = (one["msg"] for one in mistakes if one["loc"][0] == name)
            reason = ", or ".join(dict.fromkeys(reasons)).removeprefix("Value error, ")
            raise InputError(f"The reader's `{name}`: {reason.replace('Input', 'it')}.") from None

    def given(self) -> dict[str, Any]:
        """The options that are set, as plain data."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def overridden(self, given: Mapping[str, Any]) -> ReadOptions:
        """These options, with some replaced. `types` are added to those already set."""
        merged = {**self.given(), **given}
        if self.types:
            merged["types"] = {**self.types, **given.get("types", {})}
        return self.checked(merged)

    def absent_columns(self, names: Sequence[str]) -> list[str]:
        """The columns that `types` or `missing` name, and that are not among these."""
        present = set(map(wording.folded, names))
        named = {**self.types, **(self.missing if isinstance(self.missing, dict) else {})}
        return [name for name in named if wording.folded(name) not in present]

    def type_of(self, name: str) -> DeclaredType | None:
        """The type that a column is declared to have."""
        return _for_column(self.types, name)

    def missing_in(self, name: str) -> list[str] | None:
        """A column's own markers of a missing value, or None if the usual ones apply."""
        return _for_column(self.missing, name) if isinstance(self.missing, dict) else self.missing


def _for_column(settings: Mapping[str, _Setting], name: str) -> _Setting | None:
    """As with a suite's names, letter case and spacing make no difference."""
    if name in settings or not settings:
        return settings.get(name)
    wanted = wording.folded(name)
    return next((one for key, one in settings.items() if wording.folded(key) == wanted), None)
