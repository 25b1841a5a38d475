"""The TOML file that says what to predict, and from which columns."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from impact_risk.schemas.base import Frozen
from impact_risk.schemas.errors import closest
from impact_risk.schemas.inputs import InputName, InputType, Range
from impact_risk.schemas.manifest import MODEL_NAME_PATTERN
from impact_risk.scoring.forest import MAX_DEPTH
from impact_risk.tables.headers import split_unit
from impact_risk.training.errors import TrainingError

_Spec = TypeVar("_Spec", bound=BaseModel)


class Outcome(Frozen):
    column: str
    label: str | None = None
    """What is predicted, as a noun phrase."""
    positive: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    """The value that marks the outcome, where the column holds two values other than yes and no."""


class Inputs(Frozen):
    """Columns, by their headers."""

    numeric: tuple[str, ...] = ()
    boolean: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    """Those that a caller must give."""

    @property
    def typed(self) -> list[tuple[str, InputType]]:
        kinds: dict[InputType, tuple[str, ...]] = {
            "number": self.numeric,
            "boolean": self.boolean,
            "choice": self.categorical,
        }
        return [(column, kind) for kind, columns in kinds.items() for column in columns]


class Details(Frozen):
    """What a column's header and values do not say."""

    name: InputName | None = None
    label: str | None = None
    unit: str | None = None
    possible: Range | None = None
    scope: Range | None = None


class Settings(Frozen):
    trees: Annotated[int, Field(ge=1, le=2000)] | None = None
    """By default, the number that does best in cross-validation."""
    depth: Annotated[int, Field(ge=1, le=MAX_DEPTH)] = 3
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    ignore_gaps: bool = False
    """Publish even though, in this table, having a value at all says something about the outcome."""


class TableSpec(Frozen):
    """What it takes to load a cohort."""

    outcome: Outcome
    inputs: Inputs
    details: dict[str, Details] = Field(default_factory=dict)
    """By header."""

    @model_validator(mode="after")
    def _names_each_column_once(self) -> Self:
        columns = [column for column, _ in self.inputs.typed]
        if not columns:
            raise ValueError("[inputs] needs a column under numeric, boolean or categorical")
        for place, named in (("inputs.required", self.inputs.required), ("details", self.details)):
            if strays := [column for column in named if column not in columns]:
                raise ValueError(f"{place} names {strays[0]!r}, which is not listed as an input")
        names = [self.name_of(column) for column in columns]
        for column, name in zip(columns, names, strict=True):
            if names.count(name) > 1:
                raise ValueError(f"the input {name} is listed more than once")
            if not re.match("[a-z]", name):
                raise ValueError(
                    f'{column!r} needs a name that starts with a to z: set details."{column}".name'
                )
        return self

    def details_of(self, column: str) -> Details:
        return self.details.get(column, Details())

    def name_of(self, column: str) -> str:
        """The name by which callers give a column: `Heart rate [bpm]` is `heart_rate`."""
        letters = unicodedata.normalize("NFKD", split_unit(column)[0]).encode("ascii", "ignore").decode()
        return self.details_of(column).name or "_".join(re.findall("[a-z0-9]+", letters.lower()))[:64]


class CohortSpec(TableSpec):
    name: Annotated[str, Field(pattern=MODEL_NAME_PATTERN)]
    title: str | None = None
    description: str | None = None
    """When to use the model."""
    population: str | None = None
    """Who is in the table."""
    limits: tuple[str, ...] = ()
    settings: Settings = Settings()


def read_spec(path: Path, schema: type[_Spec]) -> _Spec:
    try:
        return schema.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise TrainingError(f"{path} is not TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        described = schema.model_json_schema()
        keys = {
            key for part in (described, *described["$defs"].values()) for key in part.get("properties", ())
        }
        faults = (
            _fault(".".join(map(str, each["loc"])), each["type"], each["msg"], keys)
            for each in error.errors()
        )
        raise TrainingError("\n  ".join([f"{path} has mistakes:", *faults])) from None


def _fault(place: str, kind: str, message: str, keys: set[str]) -> str:
    if kind == "extra_forbidden":
        key = place.rpartition(".")[2]
        if key in keys:
            return f"{place} is under the wrong heading."
        meant = closest(key, sorted(keys))
        return f"{place} is not a key of the spec." + (f" Did you mean {meant}?" if meant else "")
    plainer = {
        "missing": "this is required",
        "tuple_type": 'this must be a list, such as ["age"]',
        "model_type": "this must be a table with keys of its own",
        "string_type": "this must be text in quotation marks",
        "string_pattern_mismatch": "use lower-case letters, digits and _, and start with a letter",
    }
    return f"{place}: {plainer.get(kind, message.removeprefix('Value error, '))}.".removeprefix(": ")
