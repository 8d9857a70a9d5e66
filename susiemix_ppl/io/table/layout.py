"""Tables of any length, as text or Parquet: where the header is, and the rows a block at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from susiemix_ppl.errors import InputError
from susiemix_ppl.io.extras import optional
from susiemix_ppl.io.table import text
from susiemix_ppl.io.table.header import are_made_up, are_row_numbers, find_header

_BLOCK_CHARACTERS = 1_000_000
_HEAD_CHARACTERS, _HEAD_LINES = 1_000_000, 1000


@dataclass(frozen=True)
class Layout:
    """What the start of a table shows.

    Attributes
    ----------
    columns
        A name for every field of a row. That of a column of row names is empty.
    line
        The number of lines above the first row.
    sample
        The cells of the first rows.
    """

    path: Path
    separator: str
    columns: list[str]
    line: int
    sample: list[list[str]]
    is_padded: bool = False

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if column < len(row)]

    def where(self, column: int) -> str:
        return f"Column {self.columns[column]} of {self.path}"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def with_header(path: Path, is_header: Callable[[list[str]], bool]) -> Layout | None:
    if is_parquet(path):
        first = next(_parquet_parts(path), pd.DataFrame())
        names = ["" if name.startswith("__index_level") else name for name in first]
        return Layout(path, "", names, 0, first[:100].map(str).to_numpy().tolist())
    head, numbers = _head(path)
    if (header := find_header(head.sample, is_header)) is None:
        return None
    below = head.sample[header.row + 1 :][:100]
    return replace(head, columns=header.names, line=numbers[header.row], sample=below)


def without_header(path: Path, *choices: list[str]) -> Layout:
    """Columns are named by the choice that fits their number. If none does, by the first row."""
    head, numbers = _head(path)
    skipped = int(are_made_up(head.sample[0]) and len(head.sample) > 1)
    head = replace(head, line=numbers[skipped] - 1, sample=head.sample[skipped:][:100])
    first = text.without_trailing_blanks(head.sample[0])
    if are_row_numbers(head.cells(0)):
        choices += tuple(["", *names] for names in choices)
    return replace(head, columns=next((c for c in choices if len(c) == len(first)), first))


def _head(path: Path) -> tuple[Layout, list[int]]:
    """The first lines as a table with no header yet, and their numbers."""
    numbers, lines, size = [], [], 0
    with text.open_text(path) as stream:
        for number, line in text.content_lines(stream):
            numbers.append(number)
            lines.append(line.rstrip("\n"))
            size += len(line)
            if len(lines) == _HEAD_LINES or (size > _HEAD_CHARACTERS and len(lines) > 5):
                break
    if not lines:
        raise InputError(f"{path} is empty.")
    separator = text.separator_of(lines)
    is_padded = separator == " " and lines[-1] != " ".join(lines[-1].split())
    rows = [text.split(line, separator) for line in lines]
    return Layout(path, separator, [], 0, rows, is_padded), numbers


def parts(
    layout: Layout, columns: Sequence[int], is_wanted: Callable[[str], bool] | None = None
) -> Iterator[pd.DataFrame]:
    """These columns, named by position, a few megabytes at a time. Text stays text.

    Rows whose first cell `is_wanted` rejects may be left out, which saves parsing a sorted file.
    """
    return (read() for read in unread_parts(layout, columns, is_wanted))


def unread_parts(
    layout: Layout, columns: Sequence[int], is_wanted: Callable[[str], bool] | None = None
) -> Iterator[Callable[[], pd.DataFrame]]:
    """The same, as functions that need be called only for the parts that are of use."""
    if is_parquet(layout.path):
        for part in _parquet_parts(layout.path):
            yield partial(part.iloc[:, list(columns)].set_axis, columns, axis=1)
    else:
        for block in blocks(layout):
            if not is_wanted or (only := block.shared_first_cell()) is None or is_wanted(only):
                yield partial(block.read, columns)


def _parquet_parts(path: Path) -> Iterator[pd.DataFrame]:
    try:
        for batch in optional("pyarrow.parquet").ParquetFile(text.existing(path)).iter_batches():
            yield batch.to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated, or is not a Parquet file: {error}") from None


@dataclass(frozen=True)
class Lines:
    """Whole lines of a table. There are `size` of them, and the first has the number `line`."""

    layout: Layout
    content: str
    line: int
    size: int

    def read(self, columns: Sequence[int]) -> pd.DataFrame:
        table = None
        with suppress(pa.ArrowInvalid):
            table = self._parsed(self._unpadded(), columns)
        # A quote that is left open swallows lines.
        if table is None or table.num_rows != self.size:
            lines = enumerate(self.content.split("\n")[: self.size], self.line)
            table = self._parsed("".join(self._mended(*pair) for pair in lines), columns)
        strings = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
        return strings.set_axis(columns, axis=1)

    def shared_first_cell(self) -> str | None:
        first = re.match(rf"(\w+){re.escape(self.layout.separator)}", self.content)
        return first[1] if first and self.content.count("\n" + first[0]) == self.size - 1 else None

    def _unpadded(self) -> str:
        if self.layout.is_padded:
            lines = compute.split_pattern(pa.array([self.content]), "\n").flatten()
            words = compute.ascii_split_whitespace(compute.ascii_trim_whitespace(lines))
            joined = pa.ListArray.from_arrays([0, len(lines)], compute.binary_join(words, " "))
            return compute.binary_join(joined, "\n")[0].as_py()
        mark = self.layout.separator
        return (
            self.content.replace(f'{mark} "', f'{mark}"') if '"' in self.content else self.content
        )

    def _parsed(self, content: str, columns: Sequence[int]) -> pa.Table:
        names, data = list(map(str, range(len(self.layout.columns)))), content.encode()
        wanted = [names[column] for column in columns]
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(delimiter=self.layout.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.large_string()),
                null_values=text.MISSING,
                strings_can_be_null=True,
            ),
            pa.system_memory_pool(),
        )

    def _mended(self, number: int, line: str) -> str:
        """The line with one field for each column. A remark becomes blank; a bad row is refused."""
        path, mark, names = self.layout.path, self.layout.separator, self.layout.columns
        if line.count(mark) == len(names) - 1 and '"' not in line and not self.layout.is_padded:
            return line + "\n"
        fields = text.checked_split(line, mark, number, path)
        width = len(text.without_trailing_blanks(names))
        if len(fields) < width or any(fields[width:]):
            if not any(fields) or line.startswith("#"):
                return "\n"
            cause = "Is the file truncated? Write NA for a missing value."
            if len(fields) > width:
                cause = "Is a name missing, or does a cell hold the separator?"
            raise InputError(
                f"Line {number:,} of {path} has {len(fields)} field(s), but its header has "
                f"{width}. {cause}"
            )
        fields = (fields + [""] * len(names))[: len(names)]
        return mark.join('"' + field.replace('"', '""') + '"' for field in fields) + "\n"


def blocks(layout: Layout) -> Iterator[Lines]:
    with text.open_text(layout.path) as stream:
        *_, header = "", *(stream.readline() for _ in range(layout.line))
        line = layout.line + 1
        while content := stream.read(_BLOCK_CHARACTERS) + stream.readline():
            content += "" if content.endswith("\n") else "\n"
            # Files that were joined end to end repeat their header.
            if header.strip() and header in content:
                content = ("\n" + content).replace("\n" + header, "\n\n")[1:]
            block = Lines(layout, content, line, content.count("\n"))
            yield block
            line += block.size
