"""The declaration of one input. Validation, OpenAPI, forms, file headers and FHIR derive from it."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from impact_risk.schemas.base import Frozen
from impact_risk.schemas.units import Unit, unit_key

InputType = Literal["number", "quantity", "choice", "boolean"]
InputName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]


class Range(Frozen):
    """Both ends belong to the range, and are in the model's unit."""

    low: float
    high: float

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class Choice(Frozen):
    value: str
    label: str
    aliases: tuple[str, ...] = ()
    """Other spellings, as found in files."""


class Ceiling(Frozen):
    """A value is impossible unless it is below `factor` times another input."""

    input: InputName
    factor: float = 1.0
    rule: str
    """The rule in words, to follow the input's name."""


class Prerequisite(Frozen):
    """A question applies only where another input is at least this."""

    input: InputName
    at_least: float


class InputSpec(Frozen):
    """One input. A model reads a number in its first unit, a boolean as 0 or 1, and a choice by position."""

    name: InputName
    label: str
    type: InputType
    required: bool = False
    group: str = "Inputs"
    question: str | None = None
    help: str | None = None
    aliases: tuple[str, ...] = ()
    """Usual abbreviations, as found in the headers of files."""
    units: tuple[Unit, ...] = ()
    """A `quantity` always carries one of these. A `number` is in the first unless it says otherwise."""
    choices: tuple[Choice, ...] = ()
    possible: Range | None = None
    """A value outside this is an error."""
    scope: Range | None = None
    """A value outside this is real, but refused: the cohort cannot speak for it."""
    usual: Range | None = None
    """A value outside this is answered with a warning."""
    below: Ceiling | None = None
    applies_when: Prerequisite | None = None
    example: bool | float | str | None = None
    """In the model's unit."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError(f"{self.name}: a choice, and only a choice, lists choices")
        if self.type == "quantity" and not self.units:
            raise ValueError(f"{self.name}: a quantity needs units")
        if self.units and (self.units[0].factor, self.units[0].offset) != (1, 0):
            raise ValueError(f"{self.name}: the first unit is the model's own, and takes no conversion")
        return self

    @property
    def is_numeric(self) -> bool:
        return self.type in ("number", "quantity")

    @property
    def unit(self) -> Unit | None:
        """The unit that the model reads."""
        return self.units[0] if self.units else None

    @property
    def level_count(self) -> int:
        """How many values a choice or boolean can take."""
        return 2 if self.type == "boolean" else len(self.choices)

    @cached_property
    def units_by_spelling(self) -> dict[str, Unit]:
        exact = {spelling: unit for unit in self.units for spelling in unit.spellings}
        return {unit_key(spelling): unit for spelling, unit in exact.items()} | exact

    @cached_property
    def _levels_by_spelling(self) -> dict[str, int]:
        levels = list(enumerate(self.choices))
        loose = {
            name_key(spelling): level
            for level, choice in levels
            for spelling in (choice.value, choice.label, *choice.aliases)
        }
        # Two levels that differ only in case or punctuation must be spelt exactly.
        keys = [name_key(choice.value) for choice in self.choices]
        loose |= {key: level for level, key in enumerate(keys)}
        loose = {key: level for key, level in loose.items() if keys.count(key) < 2}
        return loose | {choice.value: level for level, choice in levels}

    def find_unit(self, spelling: str) -> Unit | None:
        units = self.units_by_spelling
        return units.get(spelling) or units.get(unit_key(spelling))

    def find_level(self, spelling: str) -> int | None:
        """The position of a choice, whatever its letter case or spacing."""
        levels = self._levels_by_spelling
        return levels[spelling] if spelling in levels else levels.get(name_key(spelling))

    def level_label(self, level: int) -> str:
        return ("no", "yes")[level] if self.type == "boolean" else self.choices[level].label


def name_key(text: str) -> str:
    """`Some College` and `some_college` are one name."""
    return "_".join(text.casefold().replace("_", " ").split())


def format_number(value: float, digits: int = 4) -> str:
    """A number for people: few digits, whole numbers in full, and no exponent in everyday sizes."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def format_amount(value: float, unit: Unit | None) -> str:
    """A model's value, written in `unit`."""
    return f"{format_number(unit.from_model(value))} {unit.symbol}" if unit else format_number(value)


def format_range(span: Range, unit: Unit | None) -> str:
    low = unit.from_model(span.low) if unit else span.low
    return f"{format_number(low)} to {format_amount(span.high, unit)}"
