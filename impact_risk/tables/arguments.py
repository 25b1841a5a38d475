"""The options of every command that reads a table. Light to import, so that `--help` stays instant."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import NamedTuple


class ReadOptions(NamedTuple):
    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: str | None = None
    threads: int | None = None


def add_read_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument("--encoding", default="utf-8", help="of a text file, such as cp1252 (default: utf-8)")
    group.add_argument("--sheet", help="of a workbook (default: the one whose header names inputs)")
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help=". or , to settle 1.234 against 1,234 (default: as the file's other numbers show)",
    )


def read_options(arguments: Namespace) -> ReadOptions:
    return ReadOptions(arguments.encoding, arguments.sheet, arguments.decimal)


def add_matching_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--map",
        type=_mapping,
        action="append",
        default=[],
        metavar="COLUMN=INPUT",
        help='name the input that a column holds, as in "Creat=creatinine [mg/dL]"; may be repeated',
    )
    add("--ignore", action="append", default=[], metavar="COLUMN", help="holds no input; may be repeated")


def _mapping(text: str) -> tuple[str, str]:
    column, _, target = text.rpartition("=")
    if not (column and target):
        raise ArgumentTypeError(f"{text!r} is not COLUMN=INPUT")
    return column, target
