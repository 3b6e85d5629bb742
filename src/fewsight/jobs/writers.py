"""Rows into CSV, JSON Lines, Parquet and Excel files, without holding them all."""

import csv
import datetime
import io
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from fewsight.errors import FewsightError, listing
from fewsight.items.cells import cell_text, escape
from fewsight.jobs.columns import Columns
from fewsight.threads import batched

Rows = Iterable[dict[str, Any]]
Writer = Callable[[Path, Columns, Rows], None]

EXCEL_ROWS = 1_048_575


def writer_for(output: Path) -> Writer:
    writers: dict[str, Writer] = {
        ".csv": _csv,
        ".jsonl": _json_lines,
        ".parquet": _parquet,
        ".xlsx": _excel,
    }
    if output.suffix.lower() not in writers:
        raise FewsightError(f"The output must end in one of {listing(writers)}, got {output}.")
    return writers[output.suffix.lower()]


def csv_line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    # With its default line end, the csv module quotes both kinds of line break.
    csv.writer(line).writerow(escape(cell_text(value)) for value in values)
    return line.getvalue().removesuffix("\r\n") + "\n"


def write_csv(stream: TextIO, columns: Columns, rows: Rows) -> None:
    header = csv_line(columns.names)
    for row in rows:
        stream.write(header + csv_line(row.values()))
        header = ""
    stream.write(header)


def _csv(path: Path, columns: Columns, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        write_csv(stream, columns, rows)


def _json_lines(path: Path, columns: Columns, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        for row in rows:
            plain = {name: _plain(value) for name, value in row.items()}
            stream.write(json.dumps(plain, ensure_ascii=False, default=cell_text) + "\n")


def _plain(value: Any) -> Any:
    if isinstance(value, dict) and "bytes" in value:
        return cell_text(value)
    return None if value != value else value


def _parquet(path: Path, columns: Columns, rows: Rows) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def row_groups() -> Iterator[Any]:
        pieces: list[Any] = []
        for batch in batched(rows, 128):
            pieces.append(columns.to_arrow(batch))
            if sum(piece.nbytes for piece in pieces) > 4e6:
                yield pa.concat_tables(pieces)
                pieces = []
        yield pa.concat_tables([columns.to_arrow([]), *pieces])

    with pq.ParquetWriter(path, columns.to_arrow([]).schema) as writer:
        for group in row_groups():
            writer.write_table(group)


def _excel(path: Path, columns: Columns, rows: Rows) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet("predictions")
        dates = {
            kind: book.add_format({"num_format": pattern})
            for kind, pattern in (
                (datetime.date, "yyyy-mm-dd"),
                (datetime.datetime, "yyyy-mm-dd hh:mm:ss"),
                (datetime.time, "hh:mm:ss"),
            )
        }
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns.names) - 1, 20)
        for index, name in enumerate(columns.names):
            sheet.write_string(0, index, name, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            if number > EXCEL_ROWS:
                raise FewsightError(f"A workbook holds {EXCEL_ROWS:,} rows. Write a .csv file.")
            for index, value in enumerate(row.values()):
                if type(value) in dates:
                    sheet.write_datetime(number, index, value, dates[type(value)])
                # Excel rounds a number to 15 digits, which would spoil a long product code.
                elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e15):
                    sheet.write(number, index, _plain(value))
                elif text := cell_text(value):
                    sheet.write_string(number, index, text)
