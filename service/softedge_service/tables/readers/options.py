"""What a user may say about a file, for when the automatic reading is wrong or cannot know."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from softedge_engine.errors import InvalidInput

_MOST_SKIPPED_ROWS = 1_000_000
"""Far above any preamble."""


class ReadOptions(BaseModel):
    """How to read a file. What is left out is worked out from the file."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, frozen=True, use_attribute_docstrings=True)

    header: bool | None = None
    """Whether the table's first row names its columns."""
    skip_rows: int | None = Field(default=None, ge=0, le=_MOST_SKIPPED_ROWS)
    """How many lines, or rows of a sheet, stand above the table and its header. Empty ones count."""
    sheet: str | None = Field(default=None, max_length=200)
    """The workbook's sheet, by name or by number from 1. Also the file in a .zip, or the array in a .npz."""
    encoding: str | None = Field(default=None, max_length=40)
    """The text's encoding, such as utf-8, windows-1250, shift_jis or gbk."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers that could be read either way, such as 1.234."""

    def allow_only(self, names: tuple[str, ...], kind: str) -> None:
        """Refuse an option that would have no effect on this kind of file."""
        for name, value in self:
            if value is not None and name not in names:
                raise InvalidInput(f"`{name}` does not apply to {kind} files. Leave it out.", name)


AUTOMATIC = ReadOptions()
