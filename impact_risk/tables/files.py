"""Score a file into another, a chunk at a time."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from impact_risk.scoring.model import Model
from impact_risk.tables.arguments import ReadOptions
from impact_risk.tables.cells import cells_of, notation_of
from impact_risk.tables.formats import open_table, writer_for
from impact_risk.tables.headers import HeaderMatcher, header_of
from impact_risk.tables.scorer import Cause, Question, Scored, TableScorer
from impact_risk.tables.table import EXCEL_ROWS, Chunk, Table, TableError, text_schema
from impact_risk.tables.threads import map_ahead


@dataclass
class Tally:
    rows: int = 0
    refused: int = 0
    warned: int = 0
    causes: Counter[Cause] = field(default_factory=Counter)
    examples: dict[Cause, tuple[int, str]] = field(default_factory=dict)
    """For each cause, the number of its first row in the file, and the message there."""

    def add(self, chunk: Chunk, scored: Scored, prefix: str) -> None:
        rows = len(scored.results)
        self.rows += rows
        self.refused += rows - scored.results[f"{prefix}error"].null_count
        self.warned += rows - scored.results[f"{prefix}warning"].null_count
        self.causes += scored.causes
        for cause, (row, message) in scored.examples.items():
            self.examples.setdefault(cause, (int(chunk.row_numbers[row]), message))


class FileJob:
    """A file whose header and first rows have been read and found sound."""

    def __init__(
        self, path: Path, model: Model, question: Question, matcher: HeaderMatcher, options: ReadOptions
    ) -> None:
        self.path, self.model, self._threads = path, model, options.threads
        self._open = partial(open_table, path, matcher.recognise, options)
        self.table = table = self._open()
        self.columns = matcher.match(table.schema.names)
        first = next(table.chunks, None)
        if first is None:
            raise TableError(f"{path} has a header and no rows.")
        self.chunks = chain([first], table.chunks)
        numeric = (first.cells.column(each.position) for each in self.columns if each.spec.is_numeric)
        self.notation = notation_of(table, numeric, options.decimal)
        self.scorer = TableScorer(model, question, table.schema.names, self.columns, self.notation)
        self.scorer.check_sample(self.inputs_of(first))

    def run(self, output: Path, report: Callable[[int, float], None]) -> Tally:
        """`report` hears how many rows are done, and what share of the file they are."""
        if output.exists() and output.samefile(self.path):
            raise TableError(f"The output would overwrite {self.path}. Choose another with --output.")
        if output.suffix.lower() == ".xlsx" and self.table.format != "xlsx":
            # Counting takes a moment, and writing a full sheet only to fail would take minutes.
            counts = accumulate(len(chunk.cells) for chunk in self._open().chunks)
            if any(count >= EXCEL_ROWS for count in counts):
                raise TableError(f"Excel holds {EXCEL_ROWS - 1:,} rows below a header. Write CSV or Parquet.")
        writer_class, tally, decimal = writer_for(output), Tally(), self.notation.decimal or "."

        def work(chunk: Chunk) -> tuple[Chunk, Scored, Any]:
            scored = self.scorer.score(self.inputs_of(chunk))
            return chunk, scored, writer.render(chunk, scored.results)

        with (
            _replacing(output) as draft,
            closing(writer_class(draft, self.table, self.scorer.schema, decimal)) as writer,
        ):
            for chunk, scored, rendered in map_ahead(work, self.chunks, self._threads):
                writer.write(rendered)
                tally.add(chunk, scored, self.scorer.prefix)
                report(tally.rows, chunk.progress)
        return tally

    def inputs_of(self, chunk: Chunk) -> list[pa.Array]:
        return [cells_of(column, chunk.cells.column) for column in self.columns]


def write_template(model: Model, output: Path) -> None:
    if output.exists():
        raise TableError(f"{output} exists, and a template would empty it. Choose another name.")
    headers = [header_of(spec) for spec in model.inputs]
    schema = text_schema(headers if "id" in model.input_names else ["id", *headers])
    writer_class = writer_for(output)
    with _replacing(output) as draft:
        # The mark makes Excel read the µ of a unit rightly.
        source = Table("template", schema, needs_bom=not "".join(headers).isascii())
        writer_class(draft, source, pa.schema([]), ".").close()


@contextmanager
def _replacing(output: Path) -> Iterator[Path]:
    """The output appears whole or not at all."""
    output = output.resolve()
    if not output.parent.is_dir() or (output.exists() and not output.is_file()):
        raise TableError(f"{output} cannot be written: name a file in a folder that exists.")
    with TemporaryDirectory(prefix=".impact-", dir=output.parent) as folder:
        yield (draft := Path(folder, output.name))
        if output.exists():
            shutil.copymode(output, draft)
        draft.replace(output)
