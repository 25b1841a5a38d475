"""JSON Lines: an object a line, flat or with its `inputs` as the HTTP API takes them."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import jiter
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from impact_risk.scoring.arrays import Ints
from impact_risk.tables.arguments import ReadOptions
from impact_risk.tables.table import (
    Chunk,
    Recognise,
    Table,
    TableError,
    as_python,
    as_text,
    decoding,
    joined,
    require_distinct_names,
    spelt_floats,
    text_schema,
)
from impact_risk.tables.threads import map_ahead

_BLOCK_CHARACTERS = 2**22
_KEPT_BYTES = 2**26
"""A file up to this size is parsed only once."""
_PAST_THE_END = 2**31 - 1
_LARGEST_EXACT = 2**53
_PADDING = "\ufeff\xa0 \t\r\n"


class _Block(NamedTuple):
    line_count: int
    numbers: Ints
    lines: pa.Array
    columns: dict[str, pa.Array]


def read(path: Path, recognise: Recognise, options: ReadOptions) -> Table:
    # Any line may bring a new key, so the columns are known only after a first pass.
    names: dict[str, None] = {}
    lines = records = 0
    kept: list[_Block] = []
    is_small = path.stat().st_size <= _KEPT_BYTES
    for block in _blocks(path, options):
        kept += [block] if is_small else []
        names |= dict.fromkeys(block.columns)
        lines, records = lines + block.line_count, records + len(block.lines)
    if not names:
        raise TableError("The file is empty.")
    schema = text_schema(list(names))

    def chunks() -> Iterator[Chunk]:
        for _, numbers, originals, columns in kept or _blocks(path, options):
            if len(numbers):
                absent = pa.nulls(len(numbers))
                cells = pa.record_batch([as_text(columns.get(name, absent)) for name in names], schema)
                yield Chunk(cells, numbers, numbers[-1] / lines, originals)

    return Table("jsonl", schema, chunks(), empty_rows=lines - records)


def _blocks(path: Path, options: ReadOptions) -> Iterator[_Block]:
    def read_texts() -> Iterator[tuple[int, list[str]]]:
        with decoding(options.encoding), path.open(encoding=options.encoding) as file:
            done = 0
            while texts := file.readlines(_BLOCK_CHARACTERS):
                yield done, texts
                done += len(texts)

    return map_ahead(lambda each: _parsed(*each), read_texts(), options.threads)


def _parsed(lines_before: int, texts: list[str]) -> _Block:
    lines = pc.utf8_trim(pa.array(texts, pa.string()), _PADDING)
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
    lines, numbers = lines.take(filled), filled + lines_before + 1
    return _Block(len(texts), numbers, lines, _flat_columns(lines) or _any_columns(numbers, lines))


def _flat_columns(lines: pa.Array) -> dict[str, pa.Array] | None:
    """Arrow is quick, where each line is one flat object and each key keeps to one type."""
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        return None
    content = joined(pc.binary_join_element_wise(lines, "\n", ""))

    def parse(text_keys: list[str]) -> pa.Table:
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1)
        as_written = pyarrow.json.ParseOptions(explicit_schema=text_schema(text_keys))
        return pyarrow.json.read_json(pa.BufferReader(content), whole, as_written)

    try:
        table = parse([])
        if dates := [field.name for field in table.schema if pa.types.is_timestamp(field.type)]:
            table = parse(dates).select(table.column_names)
    except pa.ArrowException:
        return None
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    return columns if len(table) == len(lines) and all(map(_is_exact, columns.values())) else None


def _is_exact(column: pa.Array) -> bool:
    """Arrow reads a very long whole number, such as an id, as a float."""
    if pa.types.is_floating(column.type):
        return not pc.greater_equal(pc.abs(column), float(_LARGEST_EXACT)).true_count
    return not pa.types.is_nested(column.type)


def _any_columns(numbers: Ints, lines: pa.Array) -> dict[str, pa.Array]:
    records = list(map(_record, numbers.tolist(), lines.cast(pa.binary()).to_pylist()))
    names = dict.fromkeys(chain.from_iterable(records))
    return {name: pa.array([_text(record.get(name)) for record in records], pa.string()) for name in names}


def _record(number: int, line: bytes) -> dict[str, Any]:
    try:
        record = jiter.from_json(line, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise _not_an_object(number, str(error).replace("line 1 ", "")) from None
    if type(record) is not dict:
        raise _not_an_object(number, "it does not start with {")
    if type(record.get("inputs")) is dict:
        inputs = record.pop("inputs")
        if twice := inputs.keys() & record.keys():
            raise TableError(f"Line {number} has {min(twice)!r} both inside `inputs` and beside it.")
        record |= inputs
    return record


def _not_an_object(number: int, reason: str) -> TableError:
    return TableError(f"Line {number} is not one JSON object, as JSON Lines needs: {reason}.")


def _text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    if type(value) in (int, float):
        return repr(value)
    if type(value) is dict and "value" in value and value.keys() <= {"value", "unit"}:
        return None if value["value"] is None else f"{value['value']} {value.get('unit') or ''}".strip()
    return json.dumps(value, ensure_ascii=False)


class Writer:
    def __init__(self, path: Path, source: Table, added: pa.Schema, decimal: str) -> None:
        require_distinct_names(source.schema, "JSON Lines")
        self._source = source
        self._file = path.open("wb")

    def render(self, chunk: Chunk, results: pa.RecordBatch) -> pa.Buffer:
        own: pa.Array = chunk.originals
        if self._source.format != "jsonl":
            own = _objects(chunk.cells.rename_columns(self._source.schema.names))
        # Splicing leaves the user's part of a line as it was, to the last digit.
        opened = pc.utf8_rtrim_whitespace(pc.binary_replace_slice(own, -1, _PAST_THE_END, ""))
        parts = [opened, pc.if_else(pc.equal(opened, "{"), "", ",")]
        for position, name in enumerate(results.schema.names):
            parts += [f"{',' if position else ''}{json.dumps(name)}:", _spelt(results[position])]
        nulls = {"null_handling": "replace", "null_replacement": "null"}
        return joined(pc.binary_join_element_wise(*parts, "}\n", "", **nulls))

    def write(self, rendered: pa.Buffer) -> None:
        self._file.write(rendered)

    def close(self) -> None:
        self._file.close()


def _spelt(results: pa.Array) -> pa.Array:
    if pa.types.is_floating(results.type):
        return spelt_floats(results)
    encoded = results.dictionary_encode()
    return pa.array(map(orjson.dumps, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _objects(cells: pa.RecordBatch) -> pa.Array:
    names, rows = cells.schema.names, zip(*map(as_python, cells.columns), strict=True)
    objects = [orjson.dumps(dict(zip(names, row, strict=True)), default=str) for row in rows]
    return pa.array(objects, pa.string())
