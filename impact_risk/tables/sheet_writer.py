"""A workbook of one sheet, in which text is never a formula."""

import math
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from inspect import unwrap
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from impact_risk.tables.sheet_cells import EPOCH, NumberFormat, Row
from impact_risk.tables.table import Chunk, Table, TableError, as_python

_MOST_COLUMNS = 16_384
_MOST_CHARACTERS = 32_767
_LARGEST_EXACT = 10**15
_TIME_FORMATS: dict[type, NumberFormat] = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
# Their wrappers, which allow for "A1" notation, cost as much as they do.
_write_number, _write_string = unwrap(Worksheet.write_number), unwrap(Worksheet.write_string)


class Writer:
    def __init__(self, path: Path, source: Table, added: pa.Schema, decimal: str) -> None:
        names = [*source.schema.names, *added.names]
        if len(names) > _MOST_COLUMNS:
            raise TableError(f"Excel holds {_MOST_COLUMNS:,} columns at most. Write CSV or Parquet.")
        self._source, self._row = source, 0
        # Rows wait in a scratch file, which belongs beside the output and not in a shared folder.
        settings = {"constant_memory": True, "tmpdir": str(path.parent), "use_zip64": True}
        self._workbook = xlsxwriter.Workbook(path, settings)
        self._style = cache(lambda number_format: self._workbook.add_format({"num_format": number_format}))
        self._sheet = self._workbook.add_worksheet("Patients")
        self._sheet.freeze_panes(1, 0)
        for column, name in enumerate(names):
            self._sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
        self.write([(names, {})])

    def render(self, chunk: Chunk, results: pa.RecordBatch) -> Iterator[Row]:
        own = chunk.originals if self._source.format == "xlsx" else ((row, {}) for row in _rows(chunk.cells))
        return (([*row, *added], formats) for (row, formats), added in zip(own, _rows(results), strict=True))

    def write(self, rendered: Iterable[Row]) -> None:
        sheet = self._sheet
        for values, formats in rendered:
            for column, value in enumerate(values):
                if type(value) is float and column not in formats and math.isfinite(value):
                    _write_number(sheet, self._row, column, value)
                elif value is not None:
                    self._write_cell(column, value, formats.get(column))
            self._row += 1

    def close(self) -> None:
        self._workbook.close()

    def _write_cell(self, column: int, value: Any, number_format: NumberFormat | None) -> None:
        kind, sheet = type(value), self._sheet
        style = self._style(number_format) if number_format else None
        if (kind is float and math.isfinite(value)) or (kind is int and abs(value) < _LARGEST_EXACT):
            _write_number(sheet, self._row, column, value, style)
        elif kind is bool:
            sheet.write_boolean(self._row, column, value, style)
        elif kind in _TIME_FORMATS and not getattr(value, "tzinfo", None):
            if kind in (date, datetime) and value.toordinal() < EPOCH.toordinal():
                value += timedelta(1)  # XlsxWriter counts back from a day later than spreadsheets do.
            sheet.write_datetime(self._row, column, value, style or self._style(_TIME_FORMATS[kind]))
        elif len(text := str(value)) > _MOST_CHARACTERS:
            raise TableError(f"Excel holds {_MOST_CHARACTERS:,} characters in a cell. Write CSV or Parquet.")
        elif text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and write it unescaped.
            sheet.write_rich_string(self._row, column, text[:1], text[1:2], text[2:])
        else:
            _write_string(sheet, self._row, column, text, style)


def _rows(cells: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*map(as_python, cells.columns), strict=True)
