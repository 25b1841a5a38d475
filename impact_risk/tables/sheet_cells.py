"""A workbook's cells. Calamine reads the values, and a pass over the XML finds what it does not report."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring
from xml.parsers.expat import ParserCreate
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from impact_risk.tables.table import TableError

NumberFormat = str | int
"""A format's code, or the number of one that Excel has built in."""
Row = tuple[list[Any], dict[int, NumberFormat]]
"""The values, and by column the number formats other than General."""

EPOCH = datetime(1899, 12, 30)
# Calamine gives memory to every cell up to the last one in use, even if that is a stray in the far corner.
_MOST_CELLS = 50_000_000
_BLOCK_BYTES = 2**20


@dataclass
class _Marks:
    """By row and then column, counted from 0."""

    height: int = 0
    width: int = 0
    formats: defaultdict[int, dict[int, NumberFormat]] = field(default_factory=lambda: defaultdict(dict))
    stand_ins: defaultdict[int, dict[int, Any]] = field(default_factory=lambda: defaultdict(dict))
    """For formulas that were never calculated, and dates before 1900."""


class Sheet:
    def __init__(self, values: CalamineSheet, marks: _Marks) -> None:
        self._values, self._marks, self.height = values, marks, marks.height

    def rows(self) -> Iterator[Row]:
        """From A1. A formula gives its saved result, and an error its text."""
        marks, start = self._marks, self._values.start
        margin: list[Any] = [None] * start[1] if start else []
        filled = self._values.iter_rows(preserve_errors=True, empty_as_none=True) if start else ()
        for row, found in zip(range(marks.height), chain(filled, repeat([])), strict=False):
            values = margin + [each.value if type(each) is CellError else each for each in found]
            values += [None] * (marks.width - len(values))
            for column, stand_in in marks.stand_ins.get(row, {}).items():
                if type(values[column]) is (time if type(stand_in) is datetime else type(None)):
                    values[column] = stand_in
            while values and values[-1] is None:
                values.pop()
            yield values, marks.formats.get(row, {})


def read_sheets(path: Path, wanted: str | None) -> tuple[dict[str, Sheet], int]:
    """The sheet that is wanted, or else all of them; and how many there are."""
    with path.open("rb") as file:
        try:
            archive, workbook = ZipFile(file), CalamineWorkbook.from_path(path)
            titles = [each.name for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if wanted is not None and wanted not in titles:
                raise TableError(f"There is no sheet {wanted!r}. The sheets are: {', '.join(titles)}.")
            parts, formats, sheets = _sheet_parts(archive), _number_formats(archive), {}
            for title in titles if wanted is None else [wanted]:
                marks = _scan(archive, parts[title], formats)
                if marks.height * marks.width > _MOST_CELLS:
                    raise TableError(
                        f"The sheet {title!r} spans {marks.height:,} rows and {marks.width:,} columns, and "
                        f"{_MOST_CELLS:,} cells is the limit. Clear any stray cell, or save it as CSV."
                    )
                sheets[title] = Sheet(workbook.get_sheet_by_name(title, load_merged_cells=False), marks)
            return sheets, len(titles)
        except TableError:
            raise
        except Exception as error:  # A damaged workbook fails in the zip, XML or Rust code alike.
            raise TableError(
                f"The file cannot be read as a workbook ({error}). Save it as .xlsx, without a password."
            ) from None


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.attrib["Id"]: link.attrib["Target"].lstrip("/").removeprefix("xl/") for link in links}
    return {
        sheet.attrib["name"]: f"xl/{parts[link]}"
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and link in parts
    }


def _number_formats(archive: ZipFile) -> dict[str | None, NumberFormat]:
    """By a cell's style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.attrib["formatCode"] for each in styles.iterfind("{*}numFmts/*")}
    numbers = (each.get("numFmtId", "0") for each in styles.iterfind("{*}cellXfs/*"))
    formats = (codes.get(number, int(number)) for number in numbers)
    return {str(style): each for style, each in enumerate(formats) if each not in (0, "General")}


@cache
def _column_of(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters.upper()))) - 1


def _scan(archive: ZipFile, part: str, formats: dict[str | None, NumberFormat]) -> _Marks:
    marks, parser = _Marks(), ParserCreate()
    parser.buffer_text = True
    row = column = -1
    cell: dict[str, str] = {}

    def note_formula(text: str) -> None:
        marks.stand_ins[row][column] += text

    def note_early_date(text: str) -> None:
        if text[0] == "-" and float(text) > -EPOCH.toordinal() + 1:
            marks.stand_ins[row][column] = EPOCH + timedelta(float(text))

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell
        parser.CharacterDataHandler = None
        if tag == "c":
            cell = attributes
            column = _column_of(cell["r"].rstrip("0123456789")) if "r" in cell else column + 1
        elif tag in ("v", "is", "f"):
            if row >= marks.height or column >= marks.width:
                marks.height, marks.width = max(marks.height, row + 1), max(marks.width, column + 1)
            if tag == "f":
                # A formula whose result is text has one, even if that is empty.
                if cell.get("t") != "str":
                    marks.stand_ins[row][column], parser.CharacterDataHandler = "=", note_formula
            elif "s" in cell and cell["s"] in formats:
                marks.formats[row][column] = formats[cell["s"]]
                parser.CharacterDataHandler = note_early_date if cell.get("t", "n") == "n" else None
        elif tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1
        elif tag.endswith(":worksheet"):
            prefix = tag.removesuffix("worksheet")
            parser.StartElementHandler = lambda name, found: start(name.removeprefix(prefix), found)

    parser.StartElementHandler = start
    unremarkable = _unremarkable_cells(formats)
    with archive.open(part) as content:
        while block := content.read(_BLOCK_BYTES):
            parser.Parse(unremarkable.sub(b"", block))
    parser.Parse(b"", True)
    return marks


def _unremarkable_cells(formats: dict[str | None, NumberFormat]) -> re.Pattern[bytes]:
    """Values without a format or a formula, which most cells are, and which the scan need not be called for.

    The last of a run is left, since it may be the last in its row.
    """
    style = rf'(?: s="(?!(?:{"|".join(map(str, formats))})")\d+")?'
    cell = rf'<c r="[A-Z]+\d+"{style}(?: t="\w+")?><v>[^<]+</v></c>'
    # Nothing here may be possessive: Python up to 3.11.4 then deletes every cell.
    return re.compile(f"(?:{cell}(?={cell}))+".encode())
