"""Rows from CSV, TSV, Excel, JSON Lines and Parquet files, read as they are needed."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from fewsight.errors import FewsightError, listing
from fewsight.items.cells import cell_text, is_blank, unescape
from fewsight.items.text_files import open_text

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson", ".parquet"})
DELIMITERS = ",;\t|"
HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    cells: dict[str, Any]
    fault: str | None = None


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    #: The number of rows where the file states it.
    length: int | None = None
    #: Arrow types, where the file has them.
    types: dict[str, Any] = field(default_factory=dict)


def column_key(name: object) -> str:
    """What two spellings of a column name share: `File Name`, `file_name` and `filename`."""
    return re.sub(r"[\s_\-\"\u200b\ufeff]", "", str(name)).casefold()


def open_table(path: Path, known: Collection[str], columns: Sequence[str] = ()) -> Table:
    """Open a table whose header has some `known` names, or one with no header, given `columns`."""
    keys = {column_key(name) for name in known}
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet(path)
    if suffix == ".xlsx":
        return _excel(path, keys, columns)
    if suffix in (".jsonl", ".ndjson"):
        return _json_lines(path)
    return _delimited(path, keys, columns)


def _find_header(rows: Iterable[Sequence[Any]], keys: Collection[str]) -> tuple[int, int]:
    """How many known names the best of the first rows has, and that row's index."""
    first = list(islice(rows, HEADER_SEARCH_ROWS))
    hits = [min(2, len({column_key(cell) for cell in row} & set(keys))) for row in first]
    # Two names make a header. One name below a row that is just as full is only data.
    filled = [sum(not is_blank(cell) for cell in row) for row in first]
    hits = [
        0 if n == 1 and max(filled[:i], default=0) >= max(2, filled[i]) else n
        for i, n in enumerate(hits)
    ]
    if any(hits):
        return max(hits), hits.index(max(hits))
    return 0, next((i for i, row in enumerate(first) if not all(map(is_blank, row))), 0)


def _from_grid(
    grid: Callable[[], Iterator[tuple[int, Sequence[Any]]]],
    columns: Sequence[str],
    length: int | None = None,
) -> Table:
    """A table from numbered rows of cells, of which the first is the header unless named."""
    header = columns or next(grid(), (0, []))[1]
    # A column with no name is kept only if something stands in it.
    used = {i for i, name in enumerate(header) if not is_blank(name)}
    if len(used) < len(header):
        used |= {i for _, row in grid() for i, cell in enumerate(row) if not is_blank(cell)}
    names: dict[int, str] = {}
    for i in sorted(used & set(range(len(header)))):
        name = cell_text(header[i]).strip() or f"column {i + 1}"
        while name in names.values():
            name += "_"
        names[i] = name

    def rows() -> Iterator[Row]:
        for number, row in islice(grid(), 0 if columns else 1, None):
            if all(map(is_blank, row)) or (len(row) > 1 and list(row) == list(header)):
                continue
            fault = None
            if not all(map(is_blank, row[len(header) :])):
                fault = f"{len(row)} cells under {len(header)} columns; put quotes around the text"
            cells = {name: row[i] if i < len(row) else None for i, name in names.items()}
            yield Row(number, cells, fault)

    return Table(list(names.values()), rows, length)


def _delimited(path: Path, keys: Collection[str], columns: Sequence[str]) -> Table:
    import clevercsv

    reopen = open_text(path)
    with reopen() as stream:
        lines = list(islice(stream, HEADER_SEARCH_ROWS))
    if not any(line.strip() for line in lines):
        raise FewsightError(f"{path} is empty.")
    split = [re.split(f"[{DELIMITERS}]", line) for line in lines]
    start = 0 if columns else _find_header(split, keys)[1]
    sample = "".join(lines) if columns else lines[start].strip("\r\n")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(DELIMITERS))
    # A table of one column has no delimiter, and its commas are text.
    delimiter = (dialect and dialect.delimiter) or "\x1f"
    csv.field_size_limit(2**31 - 1)

    def grid() -> Iterator[tuple[int, Sequence[Any]]]:
        with reopen() as stream:
            reader = csv.reader(islice(stream, start, None), delimiter=delimiter, strict=True)
            line = start + 1
            try:
                for row in reader:
                    yield line, [unescape(cell) for cell in row]
                    line = start + reader.line_num + 1
            except csv.Error as error:
                raise FewsightError(
                    f"{path}, line {line}: {error}. Close the quote, and double any quote "
                    "inside a quoted cell."
                ) from error

    return _from_grid(grid, columns)


def _excel(path: Path, keys: Collection[str], columns: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    except CalamineError as error:
        raise FewsightError(f"{path} is not a readable workbook: {error}") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise FewsightError(f"{path} is empty.")
    fitting = [sheet for sheet in sheets if _find_header(sheet.iter_rows(), keys)[0]]
    if len(fitting) > 1:
        raise FewsightError(
            f"{path} has a table on each of the sheets {listing(s.name for s in fitting)}. "
            "Save the one you want as a workbook of its own."
        )
    sheet = (fitting or sheets)[0]
    start = 0 if columns else _find_header(sheet.iter_rows(), keys)[1]

    def grid() -> Iterator[tuple[int, Sequence[Any]]]:
        for number, row in islice(enumerate(sheet.iter_rows(), 1), start, None):
            # Excel keeps every number as a float.
            yield number, [int(c) if isinstance(c, float) and c.is_integer() else c for c in row]

    return _from_grid(grid, columns, sheet.height - 1)


def _json_lines(path: Path) -> Table:
    reopen = open_text(path)

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        with reopen() as stream:
            for number, line in enumerate(stream, 1):
                if not line.strip():
                    continue
                try:
                    yield number, {**json.loads(line)}
                except (json.JSONDecodeError, TypeError) as error:
                    raise FewsightError(
                        f"{path}, line {number}: each line must be one JSON object ({error})."
                    ) from error

    columns: dict[str, Any] = {}
    length = 0
    for _, record in records():
        columns |= record
        length += 1
    if not length:
        raise FewsightError(f"{path} is empty.")
    blank = dict.fromkeys(columns)
    return Table(list(blank), lambda: (Row(n, blank | record) for n, record in records()), length)


def _parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        footer = pq.read_metadata(path)
    except pa.ArrowException as error:
        raise FewsightError(f"{path} is not a readable Parquet file: {error}") from error
    schema = footer.schema.to_arrow_schema()
    # Hugging Face stores labels as integers, and their names in the metadata.
    info = json.loads((footer.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    names = {
        column: dict(enumerate(feature["names"]))
        for column, feature in info.get("features", {}).items()
        if isinstance(feature, dict) and "names" in feature
    }

    def rows() -> Iterator[Row]:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            records = (r for batch in file.iter_batches(batch_size=256) for r in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(number, record | {c: names[c].get(record[c]) for c in names})

    types = {f.name: f.type for f in schema if f.name not in names}
    return Table(schema.names, rows, footer.num_rows, types)
