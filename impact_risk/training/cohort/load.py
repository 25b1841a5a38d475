"""A table and its spec, as inputs, a matrix and an outcome."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from pathlib import Path

import numpy as np
import pyarrow as pa

from impact_risk.schemas.catalogue import CATALOGUE
from impact_risk.schemas.errors import quote
from impact_risk.schemas.inputs import Choice, InputSpec, InputType, Range, name_key
from impact_risk.schemas.units import Unit
from impact_risk.scoring.arrays import Flags, Floats, Ints, Matrix
from impact_risk.scoring.screen import Screen, Verdict
from impact_risk.tables.arguments import ReadOptions
from impact_risk.tables.cells import UNKNOWN, CellReader, Notation, notation_of, tidy
from impact_risk.tables.formats import open_table
from impact_risk.tables.headers import Column, header_key, measure_of_units, positions_of, split_unit
from impact_risk.tables.table import TableError, as_text
from impact_risk.training.cohort.spec import Outcome, TableSpec
from impact_risk.training.errors import TrainingError
from impact_risk.training.reference import SMALLEST_GROUP

MOST_LEVELS = 200
RARE_LEVELS = "other"
_PLUSES = re.compile(r"\++|[1-4] ?\+")


@dataclass(frozen=True)
class Cohort:
    inputs: tuple[InputSpec, ...]
    """Numeric, then boolean, then categorical. Levels are in alphabetical order."""
    matrix: Matrix
    outcome: Flags
    notes: tuple[str, ...]
    """What was passed over or merged."""

    def take(self, rows: Ints) -> "Cohort":
        return replace(self, matrix=self.matrix[rows], outcome=self.outcome[rows])


def load_cohort(path: Path, spec: TableSpec, options: ReadOptions | None = None) -> Cohort:
    options = options or ReadOptions()
    wanted = [spec.outcome.column, *(column for column, _ in spec.inputs.typed)]
    keys = {header_key(split_unit(column)[0]): column for column in wanted}
    table = open_table(path, lambda header: keys.get(header_key(split_unit(header)[0])), options)
    headers = table.schema.names
    positions = _positions(wanted, headers)
    unit_columns = _unit_columns(positions[1:][: len(spec.inputs.numeric)], headers)
    kept = [*positions, *unit_columns.values()]
    chunks = [(chunk.cells.select(kept), chunk.row_numbers) for chunk in table.chunks]
    if not chunks:
        raise TrainingError(f"{path} has a header and no rows.")
    columns = pa.concat_batches([each for each, _ in chunks]).columns
    outcome_cells, *cells = columns[: len(positions)]
    unit_cells = dict(zip(unit_columns, columns[len(positions) :], strict=True))
    rows = np.concatenate([numbers for _, numbers in chunks])

    notation = notation_of(table, cells[: len(spec.inputs.numeric)], options.decimal)
    specs, values, faults = [], [], []
    for (column, kind), position, own in zip(spec.inputs.typed, positions[1:], cells, strict=True):
        try:
            unit = _unit_in_table(headers[position], unit_cells.get(position))
            declared = _declare(spec, column, kind, headers[position], unit, own, table.notes)
            values.append(read_column(declared, own, rows, notation))
            specs.append(_with_scope(declared, values[-1]))
        except (TrainingError, TableError) as error:
            faults.append(error.detail)
    try:
        outcome = read_outcome(spec.outcome, outcome_cells, rows)
    except (TrainingError, TableError) as error:
        faults.append(error.detail)
    if faults:
        raise TrainingError("\n  ".join([f"{path} has mistakes:", *faults]))
    return Cohort(tuple(specs), np.column_stack(values).astype(np.float32), outcome, tuple(table.notes))


def _positions(wanted: list[str], headers: list[str]) -> list[int]:
    positions: list[int] = []
    for column in wanted:
        position, *others = positions_of(column, headers, "The spec")
        if others:
            raise TrainingError(f"Several columns are called {quote(column)}. Keep one.")
        if position in positions:
            role = "both the outcome and an input" if position == positions[0] else "listed twice"
            raise TrainingError(f"The column {quote(column)} is {role}.")
        positions.append(position)
    return positions


def _unit_columns(positions: list[int], headers: list[str]) -> dict[int, int]:
    """For each of these columns, the one that gives its rows' units, if any does."""
    by_key = {header_key(split_unit(headers[position])[0]): position for position in positions}
    measures = {
        at: header_key(measure) for at, header in enumerate(headers) if (measure := measure_of_units(header))
    }
    return {by_key[key]: at for at, key in measures.items() if key in by_key and at not in positions}


def _unit_in_table(header: str, unit_cells: pa.Array | None) -> str | None:
    spellings = [split_unit(header)[1], *([] if unit_cells is None else _spellings(unit_cells))]
    units = {_unit(spelling): spelling for spelling in spellings if spelling}
    if len(units) > 1:
        listed = ", ".join(map(quote, sorted(units.values())[:6]))
        raise TrainingError(f"The column {quote(header)} is in several units ({listed}). Convert it to one.")
    return next(iter(units.values()), None)


def _declare(
    spec: TableSpec,
    column: str,
    kind: InputType,
    header: str,
    unit: str | None,
    cells: pa.Array,
    notes: list[str],
) -> InputSpec:
    name, details, title = spec.name_of(column), spec.details_of(column), split_unit(header)[0]
    units: tuple[Unit, ...] = ()
    if kind == "number" and (code := details.unit or split_unit(column)[1] or unit):
        units = (_unit(code),)
        if unit and _unit(unit) != units[0]:
            raise TrainingError(f"The spec has {name} in {code}, and the table has it in {unit}.")
    elif kind != "number" and (details.unit or details.possible or details.scope):
        raise TrainingError(f"{name} is not numeric, so it takes no unit or range.")
    title = title.replace("_", " ")
    return InputSpec(
        name=name,
        label=details.label or title[:1].upper() + title[1:],
        type=kind,
        required=column in spec.inputs.required,
        aliases=tuple({split_unit(header)[0] if units else header} - {name}),
        units=units,
        choices=_choices(name, cells, notes) if kind == "choice" else (),
        possible=details.possible,
        scope=details.scope,
    )


def _unit(spelling: str) -> Unit:
    """The catalogue's code for a unit brings its other spellings along."""
    known = (unit for spec in CATALOGUE.values() if (unit := spec.find_unit(spelling)))
    return Unit(code=next((unit.code for unit in known), spelling))


def _texts(cells: pa.Array) -> Counter[str]:
    texts: Counter[str] = Counter()
    for entry in as_text(cells).drop_null().value_counts().to_pylist():
        texts[tidy(entry["values"])] += entry["counts"]
    return texts


def _groups(texts: Counter[str], known: InputSpec | None) -> list[Counter[str]]:
    """The known values. Those that differ only in case or spacing are one."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    has_plus = any(map(_PLUSES.fullmatch, texts))
    for text, people in texts.items():
        # Beside a plus, as on a dipstick, a dash means negative.
        if text.casefold() not in UNKNOWN or (text == "-" and has_plus):
            groups[name_key(_synonyms(text, known)[0])][text] = people
    return list(groups.values())


def _spellings(cells: pa.Array, known: InputSpec | None = None) -> Counter[str]:
    """How many people have each value, by its commonest spelling."""
    groups = _groups(_texts(cells), known)
    return Counter({max(sorted(group), key=group.__getitem__): group.total() for group in groups})


def _spelling_notes(name: str, cells: pa.Array, known: InputSpec | None) -> Iterator[str]:
    """NA may be North America, and Aa another genotype than AA."""
    common = Counter(
        {text: people for text, people in _texts(cells).items() if text and people >= SMALLEST_GROUP}
    )
    groups = _groups(common, known)
    for group in groups:
        if len(group) > 1:
            yield f"{name}: {' and '.join(map(quote, sorted(group)))} count as one value."
    for text in sorted(set(common).difference(*groups)):
        yield f"{name}: {quote(text)} counts as unknown, for {common[text]:,} people."


def _synonyms(value: str, known: InputSpec | None) -> tuple[str, ...]:
    """A value that the catalogue knows takes its other spellings, so that M is male here too."""
    if known is None or (level := known.find_level(value)) is None:
        return (value,)
    choice = known.choices[level]
    return (choice.value, choice.label, *choice.aliases)


def _choices(name: str, cells: pa.Array, notes: list[str]) -> tuple[Choice, ...]:
    known = CATALOGUE.get(name)
    people = _spellings(cells, known)
    if len(people) > MOST_LEVELS:
        raise TrainingError(
            f"{name} has {len(people):,} different values, and a categorical input may have {MOST_LEVELS}. "
            "Group them, list the column as numeric, or leave it out."
        )
    notes += _spelling_notes(name, cells, known)
    rare = sorted(value for value, count in people.items() if count < SMALLEST_GROUP)
    choices = {
        value: Choice(value=value, label=value, aliases=_synonyms(value, known))
        for value in sorted(people, key=name_key)
    }
    if len(rare) > 1:
        notes.append(
            f"{name}: {len(rare)} values of under {SMALLEST_GROUP} people each count as {RARE_LEVELS!r}."
        )
        merged = [value for value in choices if value in rare or name_key(value) == RARE_LEVELS]
        aliases = tuple(alias for value in merged for alias in choices.pop(value).aliases)
        choices[RARE_LEVELS] = Choice(value=RARE_LEVELS, label=RARE_LEVELS, aliases=aliases)
    elif rare:
        notes.append(f"{name}: fewer than {SMALLEST_GROUP} people have {quote(rare[0])}. Is it misspelt?")
    if len(choices) < 2:
        raise TrainingError(f"{name} needs two values that {SMALLEST_GROUP} people have. Leave it out.")
    return tuple(choices.values())


def read_column(spec: InputSpec, cells: pa.Array, rows: Ints, notation: Notation) -> Floats:
    reader = CellReader(Column(0, spec.name, spec, spec.unit), notation)
    reader.check_sample(cells)
    values, bad_rows, messages = reader.parse(cells)
    if len(bad_rows):
        raise _in_rows(rows[bad_rows], messages[0])
    screen = Screen([spec])
    verdicts = screen.run(values[:, None])[1][:, 0]
    if len(refused := np.flatnonzero(verdicts >= Verdict.REQUIRED)):
        first = refused[0]
        raise _in_rows(rows[refused], screen.message(0, Verdict(verdicts[first]), values[first], spec.unit))
    known = values[~np.isnan(values)]
    if len(known) < SMALLEST_GROUP:
        raise TrainingError(f"{spec.name} is known for {len(known)} people, and needs {SMALLEST_GROUP}.")
    if known.min() == known.max():
        raise TrainingError(f"{spec.name} is the same for everyone, so nothing can be learnt from it.")
    return values


def _in_rows(rows: Ints, message: str) -> TrainingError:
    others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    return TrainingError(f"Row {rows[0]}{others}: {message}")


def _with_scope(spec: InputSpec, values: Floats) -> InputSpec:
    """Trees say nothing new beyond the cohort's range, so by default the scope ends a little past it."""
    if not spec.is_numeric or spec.scope:
        return spec
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    margin = (most - least) / 10
    step = 10.0 ** floor(log10(margin))
    low, high = floor((least - margin) / step) * step, ceil((most + margin) / step) * step
    low = max(low, 0) if least >= 0 else low
    if spec.possible:
        low, high = max(low, spec.possible.low), min(high, spec.possible.high)
    return InputSpec(
        **{**spec.model_dump(), "scope": Range(low=float(f"{low:.12g}"), high=float(f"{high:.12g}"))}
    )


def read_outcome(outcome: Outcome, cells: pa.Array, rows: Ints) -> Flags:
    found = sorted(_spellings(cells))
    listed = ", ".join(map(quote, found[:6])) or "nothing"
    spec = InputSpec(name="outcome", label=outcome.column, type="boolean", required=True)
    if outcome.positive is not None:
        others = [value for value in found if name_key(value) != name_key(tidy(outcome.positive))]
        if (len(found), len(others)) != (2, 1):
            raise TrainingError(
                f"The outcome {quote(outcome.column)} must hold {quote(outcome.positive)} and one other "
                f"value. It holds {listed}."
            )
        choices = tuple(Choice(value=value, label=value) for value in (others[0], tidy(outcome.positive)))
        spec = InputSpec(name="outcome", label=outcome.column, type="choice", required=True, choices=choices)
    elif len(found) == 2 and len(CellReader(Column(0, "", spec, None), Notation()).parse(pa.array(found))[1]):
        raise TrainingError(
            f"The outcome {quote(outcome.column)} holds {listed}. Name one as outcome.positive."
        )
    return np.asarray(read_column(spec, cells, rows, Notation()) == 1)
