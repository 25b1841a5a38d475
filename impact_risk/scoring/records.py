"""JSON `inputs` objects to a matrix, with every fault named."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from math import inf, nan
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np

from impact_risk.schemas.errors import Fault, closest, quote, shorten
from impact_risk.schemas.inputs import InputSpec, name_key
from impact_risk.schemas.units import Unit
from impact_risk.scoring.arrays import Matrix
from impact_risk.scoring.screen import Screen, Verdict

MAX_UNKNOWN_NAMES = 50
"""Past this many, a record's unknown names are not all listed."""

Reading = tuple[float, Any, Unit | None]
"""A value as the model reads it, the same as it is shown to the caller, and the caller's unit."""
_UNKNOWN: Reading = (nan, None, None)
_SMALLEST, _LARGEST = -1e300, 1e300


class _Unreadable(Exception):
    def __init__(self, code: str, message: str) -> None:
        self.code, self.message = code, message


@dataclass(slots=True)
class Patients:
    """The records that can be scored, in their order, and the faults of those that cannot."""

    matrix: Matrix
    readings: list[list[Reading]]
    warnings: list[list[dict[str, Any]]]
    faults: dict[int, list[Fault]]
    """By position among all the records."""


class RecordReader:
    def __init__(self, specs: Sequence[InputSpec], screen: Screen) -> None:
        self._specs, self._screen = specs, screen
        self._readers = {spec.name: (column, _reader_of(spec)) for column, spec in enumerate(specs)}
        self._names_by_key = {
            name_key(spelling): spec.name
            for spec in specs
            for spelling in (*spec.aliases, spec.label, spec.name)
        }

    def read(
        self,
        records: Sequence[Mapping[str, Any]],
        other_inputs: Collection[str] = (),
        refused: Mapping[int, list[Fault]] | None = None,
    ) -> Patients:
        """`other_inputs` names the inputs of other models, which are ignored with a warning.

        Records that the caller has `refused` keep their positions, and just those faults.
        """
        readings = [[_UNKNOWN] * len(self._specs) for _ in records]
        warnings: list[list[dict[str, Any]]] = [[] for _ in records]
        faults: dict[int, list[Fault]] = {}
        unknown_name: Callable[[str], Fault] | None = None
        readers = self._readers
        for row, record in enumerate(records):
            own = readings[row]
            for name, given in record.items():
                if name in readers:
                    column, read = readers[name]
                    try:
                        if given is not None:
                            own[column] = read(given)
                    except _Unreadable as error:
                        faults.setdefault(row, []).append(Fault(f"inputs.{name}", error.code, error.message))
                elif name in other_inputs:
                    if given is not None:
                        message = f"{name} is not an input of this model, and was ignored."
                        warnings[row].append({"code": "input_ignored", "input": name, "message": message})
                elif len(faults.setdefault(row, [])) < MAX_UNKNOWN_NAMES:
                    unknown_name = unknown_name or self._unknown_name_finder(other_inputs)
                    faults[row].append(unknown_name(name))

        values = np.fromiter(map(itemgetter(0), chain.from_iterable(readings)), np.float64)
        matrix, verdicts = self._screen.run(values.reshape(len(records), len(self._specs)))
        rows, columns = verdicts.nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            name, verdict = self._specs[column].name, Verdict(verdicts.item(row, column))
            value, _, unit = readings[row][column]
            message = self._screen.message(column, verdict, value, unit)
            if not verdict.refuses:
                warnings[row].append({"code": verdict.code, "input": name, "message": message})
                if verdict == Verdict.NOT_APPLICABLE:
                    readings[row][column] = _UNKNOWN
            elif all(fault.field != f"inputs.{name}" for fault in faults.get(row, ())):
                faults.setdefault(row, []).append(Fault(f"inputs.{name}", verdict.code, message))

        if refused:
            faults |= refused
        if not faults:
            return Patients(matrix, readings, warnings, faults)
        kept = [row for row in range(len(records)) if row not in faults]
        return Patients(
            matrix[kept], [readings[row] for row in kept], [warnings[row] for row in kept], faults
        )

    def _unknown_name_finder(self, other_inputs: Collection[str]) -> Callable[[str], Fault]:
        """A batch tends to repeat its mistakes, so each is looked up once, and only so many of them."""
        names = {name: name for name in sorted(other_inputs)} | self._names_by_key

        @cache
        def fault_of(name: str) -> Fault:
            searching = fault_of.cache_info().currsize < MAX_UNKNOWN_NAMES
            meant = closest(name_key(shorten(name)), names) if searching else None
            fix = f"Did you mean {names[meant]}?" if meant else "GET /models lists each model's inputs."
            return Fault(f"inputs.{shorten(name)}", "unknown_input", f"{quote(name)} is not an input. {fix}")

        return fault_of


def _reader_of(spec: InputSpec) -> Callable[[Any], Reading]:
    name, own_unit, is_bare = spec.name, spec.unit, spec.type != "quantity"
    units = " or ".join(unit.code for unit in spec.units)
    units_by_spelling, find_level = spec.units_by_spelling, spec.find_level
    choices = [(float(level), choice.value, None) for level, choice in enumerate(spec.choices)]

    def read_boolean(given: Any) -> Reading:
        if type(given) is not bool:
            raise _Unreadable("wrong_type", f"{name} must be true or false, or null if unknown.")
        return float(given), given, None

    def read_choice(given: Any) -> Reading:
        level = find_level(given) if type(given) is str else None
        if level is None:
            listed = ", ".join(choice.value for choice in spec.choices)
            raise _Unreadable("unknown_choice", f"{name} must be one of: {listed}.")
        return choices[level]

    def refuse_number(given: Any) -> NoReturn:
        if type(given) is not float and type(given) is not int:
            kind = {bool: "true or false", str: "text", list: "a list"}.get(type(given), "an object")
            raise _Unreadable("wrong_type", f"{name} must be a number, not {kind}.")
        problem = "is too large" if -inf < given < inf else "must be a finite number, or null if unknown"
        raise _Unreadable("not_finite", f"{name} {problem}.")

    def read_unit(given: dict[str, Any]) -> Unit | None:
        """None where the value is unknown."""
        spelling = given.get("unit")
        if "value" not in given or len(given) > 1 + ("unit" in given):
            raise _Unreadable("wrong_type", f'{name} takes the keys "value" and "unit", and no others.')
        if given["value"] is None:
            return None
        if spelling is None and not is_bare:
            raise _Unreadable("missing_unit", f'{name} needs a "unit": {units}.')
        unit = own_unit if spelling is None else spec.find_unit(spelling) if type(spelling) is str else None
        if unit is None:
            message = f"{name} cannot be in {quote(str(spelling))}: use {units}. {spec.help or ''}"
            raise _Unreadable("wrong_unit", message.strip())
        return unit

    def read_amount(given: Any) -> Reading:
        value, unit = given, None
        if type(given) is dict and own_unit:
            value, spelling = given.get("value"), given.get("unit")
            if value is not None and type(spelling) is str and len(given) == 2:
                unit = units_by_spelling.get(spelling)
            if not (unit := unit or read_unit(given)):
                return _UNKNOWN
        if (type(value) is not float and type(value) is not int) or not _SMALLEST < value < _LARGEST:
            refuse_number(value)
        if unit:
            return unit.to_model(value), value, unit
        if not is_bare:
            raise _Unreadable("missing_unit", f'{name} needs its unit ({units}): {{"value": …, "unit": …}}.')
        return float(value), value, own_unit

    return {"boolean": read_boolean, "choice": read_choice}.get(spec.type, read_amount)
