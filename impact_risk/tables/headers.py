"""Which column holds which input, and in what unit."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import NamedTuple

from impact_risk.schemas.catalogue import CATALOGUE
from impact_risk.schemas.errors import closest, quote
from impact_risk.schemas.inputs import InputSpec
from impact_risk.schemas.units import Unit
from impact_risk.tables.table import TableError

_BRACKETED = re.compile(r"(.+?)\s*(?:\[(.*)\]|\((.*)\))")
_UNIT_COLUMN = re.compile(r"(.{1,200}?)[\W_]?(?:units?|uom)", re.I)
_LONGEST_HEADER = 200
_NEARLY = 0.8
# The attributions of an earlier run, which are named after inputs and hold none.
_ATTRIBUTION = re.compile(r"(impact\d*_)?(shap|lime)_.*")
_SHORT = 2
"""A name of so few letters may stand for anything: CA, HR, K."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words that make a header something other than the input whose name it holds, or starts.
_OTHER_FIRST = _set("birth sample survey sampling urine target goal family")
_OTHER_LAST = _set(
    "date time dt datetime timestamp id unit units uom site stage source method order goal target "
    "note notes comment comments phone physician clearance kinase ox ratio percentile"
)
_NO_NUMBER_LAST = _set("class group category cat band range flag score change name type")
_OTHER_LAST_BY_TYPE = {"choice": _set(""), "boolean": _set("name type class")}
_WHEN = _set("at on by before after")
_ORDINARY = _set("blood cancel general heart hospital income months needs short total urine white")
# Words that leave even a short name what it was.
_SAME = _set("last latest recent first baseline mean avg min max serum level value result")


class Column(NamedTuple):
    position: int
    header: str
    spec: InputSpec
    unit: Unit | None
    """None for a quantity whose header gives no unit."""
    is_doubtful: bool = False
    """Only a short abbreviation says so, and the values have to bear it out."""
    unit_position: int | None = None
    """Of a column such as `glucose_unit`, which gives each row's unit."""


def split_unit(header: str) -> tuple[str, str | None]:
    """`creatinine [mg/dL]` is a name and a unit."""
    text = unicodedata.normalize("NFKC", header[:_LONGEST_HEADER]).strip().strip('"')
    found = _BRACKETED.fullmatch(text)
    return (found[1], (found[2] or found[3] or "").strip() or None) if found else (text, None)


def measure_of_units(header: str) -> str | None:
    """`glucose_unit` holds the units of `glucose`."""
    found = _UNIT_COLUMN.fullmatch(header.strip())
    return found[1] if found else None


@lru_cache(4096)
def header_key(header: str) -> str:
    """`Systolic BP`, `systolic-bp` and `SystolicBP` are one header."""
    return "".join(_words(header))


def header_of(spec: InputSpec) -> str:
    return f"{spec.name} [{spec.unit.symbol}]" if spec.unit else spec.name


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text[:_LONGEST_HEADER]))
    return re.findall(r"[^\W_]+|[%#]", text.casefold())


def _spellings(spec: InputSpec) -> tuple[str, ...]:
    return (spec.label, *spec.aliases, spec.name)


class Vocabulary:
    """The headers that name some inputs."""

    def __init__(self, specs: Collection[InputSpec]) -> None:
        self._names = {spec.name: spec for spec in specs}
        self._specs = {header_key(each): spec for spec in specs for each in _spellings(spec)}
        self._specs |= {header_key(spec.name): spec for spec in specs}

    def find(self, header: str) -> tuple[InputSpec, str | None] | None:
        """The input, and its unit as the header spells it."""
        name, unit = split_unit(header)
        if spec := self._names.get(name):
            return spec, unit
        if spec := self._specs.get(header_key(header)):
            return spec, None
        if spec := self._specs.get(header_key(name)):
            return spec, unit
        # A unit without brackets: `weight_kg`, `creatinine_mg_dl`, `Albumin, g/dL`.
        for gap in re.finditer(r"[\s_,]+", name) if unit is None else ():
            spec, rest = self._specs.get(header_key(name[: gap.start()])), name[gap.end() :].replace("_", "/")
            if spec and spec.find_unit(rest):
                return spec, rest
        return None


@cache
def _catalogue() -> Vocabulary:
    return Vocabulary(CATALOGUE.values())


class HeaderMatcher:
    def __init__(
        self,
        specs: Sequence[InputSpec],
        mapping: Mapping[str, str] | None = None,
        ignore: Collection[str] = (),
    ) -> None:
        """`mapping` takes a header to an input, with its unit if need be. `ignore` lists headers of none."""
        self._specs, self._vocabulary = specs, Vocabulary(specs)
        self._mapping = {header: self._target(target) for header, target in (mapping or {}).items()}
        self._ignore = ignore

    def recognise(self, header: str) -> str | None:
        mapped = (target for name, target in self._mapping.items() if header_key(name) == header_key(header))
        found = next(mapped, None) or self._vocabulary.find(header)
        return found[0].name if found else None

    def match(self, headers: Sequence[str]) -> list[Column]:
        """The columns that hold inputs, in the model's order. Every doubt is an error."""
        ignored = {position for name in self._ignore for position in positions_of(name, headers, "--ignore")}
        found = {
            position: (spec, _mapped_unit(headers[position], spec, unit))
            for name, (spec, unit) in self._mapping.items()
            for position in positions_of(name, headers, "--map")
        }
        mapped, unused = {spec.name for spec, _ in found.values()}, {}
        for position, header in enumerate(headers):
            if position in found or position in ignored:
                continue
            if not (named := self._vocabulary.find(header)):
                unused[position] = header
            elif named[0].name not in mapped:
                found[position] = named

        doubtful = {
            position
            for position, (spec, unit) in found.items()
            if spec.name not in mapped and not unit and _is_short(headers[position], spec)
        }
        columns, faults = [], []
        for spec in self._specs:
            own = {position: unit for position, (each, unit) in found.items() if each is spec}
            own = {position: own[position] for position in own if position not in doubtful} or own
            if len(own) > 1:
                both = " and ".join(quote(headers[position]) for position in own)
                faults.append(f"The columns {both} each hold {spec.name}. Keep one, or --ignore the others.")
            elif own:
                ((position, spelling),) = own.items()
                unit = spec.find_unit(spelling) if spelling else spec.unit if spec.type == "number" else None
                if spelling and not unit and not _lists_levels(spelling, spec):
                    faults.append(_wrong_unit(headers[position], spec, spelling))
                units_at = next((at for at, each in unused.items() if self._gives_unit(each, spec)), None)
                columns.append(
                    Column(position, headers[position], spec, unit, position in doubtful, units_at)
                )
            elif near := [header for header in unused.values() if _nearly_names(header, spec)]:
                faults += [
                    f"The column {quote(each)} looks like {spec.name}. {fix_for(each, spec)}" for each in near
                ]
            elif spec.required:
                faults.append(
                    f'No column holds {spec.name}, which is required. Name one: --map "COLUMN={spec.name}".'
                )
        if faults and not found:
            faults.append(f"The header was read as: {', '.join(map(quote, headers[:12]))}.")
        if faults or not columns:
            raise TableError("\n".join(faults) or "No column holds an input. --template writes the headers.")
        return columns

    def _gives_unit(self, header: str, spec: InputSpec) -> bool:
        measure = measure_of_units(header)
        return bool(measure and spec.units and self.recognise(measure) == spec.name)

    def _target(self, target: str) -> tuple[InputSpec, str | None]:
        if found := self._vocabulary.find(target):
            return found
        names = [spec.name for spec in self._specs]
        meant = closest(split_unit(target)[0], names)
        fix = f"Did you mean {meant}?" if meant else f"Its inputs are: {', '.join(names)}."
        raise TableError(f"--map names {quote(target)}, which is not an input of this model. {fix}")


def positions_of(name: str, headers: Sequence[str], named_by: str) -> list[int]:
    """Where the user's `name` is among the headers: exactly, or else apart from case, spacing and unit."""
    forms: tuple[Callable[[str], str], ...] = (str, header_key, lambda text: header_key(split_unit(text)[0]))
    for form in forms:
        if positions := [position for position, header in enumerate(headers) if form(header) == form(name)]:
            return positions
    by_case = {header.casefold(): header for header in headers}
    meant = closest(name, by_case)
    listed = ", ".join(map(quote, headers[:30]))
    fix = f"Did you mean {quote(by_case[meant])}?" if meant else f"The columns are: {listed}."
    raise TableError(f"{named_by} names {quote(name)}, which is not a column. {fix}")


def _mapped_unit(header: str, spec: InputSpec, given: str | None) -> str | None:
    own = split_unit(header)[1] if spec.units else None
    if given and own and spec.find_unit(own) not in (None, spec.find_unit(given)):
        raise TableError(f"The column {quote(header)} is in {own}, and --map says {given}.")
    return given or own


def _is_short(header: str, spec: InputSpec) -> bool:
    return len(key := header_key(header)) <= _SHORT and key != header_key(spec.name)


def _lists_levels(text: str, spec: InputSpec) -> bool:
    """As in `Sex (M/F)` and `Diabetes (yes/no)`."""
    words = _words(text)
    if spec.type == "boolean":
        return set(words) in ({"y", "n"}, {"yes", "no"}, {"true", "false"}, {"t", "f"})
    parts = re.split("[/,|]| or ", text)
    return len(parts) > 1 and all(spec.find_level(part) is not None for part in parts)


def _is_something_else(words: list[str], spec: InputSpec) -> bool:
    """`cancer_site` and `weight_class` are, and `weight_at_index_date` is not."""
    own = {word for spelling in _spellings(spec) for word in _words(spelling)}
    last = _OTHER_LAST | _OTHER_LAST_BY_TYPE.get(spec.type, _NO_NUMBER_LAST)
    if len(words) < 2:
        return not _ORDINARY.isdisjoint(words)
    return words[0] in _OTHER_FIRST - own or (words[-1] in last - own and _WHEN.isdisjoint(words))


def _nearly_names(header: str, spec: InputSpec) -> bool:
    if _ATTRIBUTION.fullmatch(header) or (
        (other := _catalogue().find(header)) and other[0].name != spec.name
    ):
        return False
    words, name_words = _words(header), _words(split_unit(header)[0])
    if _is_something_else(name_words, spec):
        return False
    key = "".join(name_words)
    for spelling in _spellings(spec):
        own_words, own_key = _words(spelling), header_key(spelling)
        if len(own_key) <= _SHORT:
            if [word for word in name_words if word not in _SAME] == [own_key]:
                return True
            continue
        extends = set(own_words) <= set(words) or key.rstrip("0123456789") == own_key
        shortens = len(key) >= 4 and spelling == spec.name and own_key.startswith(key)
        misspells = len(own_key) > 3 and SequenceMatcher(None, key, own_key).ratio() >= _NEARLY
        if extends or shortens or misspells or (spelling == spec.name and sorted(key) == sorted(own_key)):
            return True
    return False


def fix_for(header: str, spec: InputSpec) -> str:
    target = f"{spec.name} [UNIT]" if spec.type == "quantity" and not split_unit(header)[1] else spec.name
    return f"If it is, pass --map {quote(f'{header}={target}')}; if not, --ignore {quote(header)}."


def _wrong_unit(header: str, spec: InputSpec, spelling: str) -> str:
    if not spec.units:
        return (
            f"The column {quote(header)} looks like {spec.name}, which has no unit. {fix_for(header, spec)}"
        )
    return (
        f"The column {quote(header)} gives {spec.name} in {quote(spelling)}: use {units_of(spec)}. "
        f"If that is no unit, give one with --map; if it holds something else, --ignore {quote(header)}."
    )


def units_of(spec: InputSpec) -> str:
    return " or ".join(unit.symbol for unit in spec.units)
