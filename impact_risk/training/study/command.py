"""`impact-train study`. Libraries are imported only when a subcommand runs."""

import re
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from importlib import import_module
from pathlib import Path

from impact_risk.tables.arguments import add_matching_options, add_read_options, read_options
from impact_risk.training.errors import TrainingError
from impact_risk.training.options import (
    Subparsers,
    add_seed_and_workers,
    add_store_option,
    announce,
    whole_number,
)

# Each is a module of `parts`.
PARTS = {
    "models": "The full model and its baselines",
    "explanations": "Global explanations",
    "elimination": "Recursive elimination",
    "redundancy": "Supervised distance",
    "intervals": "Reference intervals",
}
_TABLE = "CSV, Excel (.xlsx), Parquet or JSON Lines"


def add_parser(subparsers: Subparsers) -> None:
    summary = "derive and question risk scores"
    study = subparsers.add_parser("study", help=summary, description=f"{summary.capitalize()}.")
    commands = study.add_subparsers(required=True, metavar="PART")

    def add(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary[0].lower() + summary[1:], description=f"{summary}.")

    for name, title in ({"all": f"The next {len(PARTS)} parts"} | PARTS).items():
        parser = add(name, title)
        _add_cohort_options(parser)
        parser.add_argument("--plan", type=Path, metavar="PLAN.toml", help="pools, age groups and intervals")
        _add_report_option(parser)
        parser.set_defaults(run=run_parts, parts=list(PARTS) if name == "all" else [name])

    parser = add("publish", "Train and publish a model of selected inputs")
    _add_cohort_options(parser)
    parser.add_argument(
        "--inputs", type=_names, required=True, metavar="NAME,...", help="as a report has them"
    )
    parser.add_argument("--name", required=True, help="of the new model")
    add_store_option(parser)
    parser.set_defaults(run=run_publish, seed=None)

    parser = add("validate", "Measure a published model on another cohort's table")
    option = parser.add_argument
    option("file", type=Path, metavar="FILE", help=_TABLE)
    option("--model", required=True, metavar="NAME", help="from `impact models list`")
    option("--version", help="of the model (default: the current one)")
    option("--store", type=Path, metavar="DIR", help="the folder of models (default: your own)")
    option("--outcome", required=True, metavar="COLUMN", help="whether the outcome happened")
    option("--positive", metavar="VALUE", help="marks the outcome, where the column is not yes and no")
    option("--follow-up", metavar="COLUMN", help="the time to the outcome, or to the end of follow-up")
    option("--time-unit", choices=["days", "months", "years"], help="of --follow-up")
    option("--horizon", type=whole_number(1), metavar="YEARS", help="(default with --follow-up: each one)")
    option("--by", metavar="COLUMN", help="also measure each group of this column")
    add_matching_options(parser)
    _add_report_option(parser)
    add_read_options(parser)
    parser.set_defaults(run=run_validate)


def _add_cohort_options(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, metavar="FILE", help=f"your own cohort: {_TABLE}")
    source.add_argument("--data", type=Path, metavar="DIR", help="the folder of NHANES files")
    parser.add_argument("--spec", type=Path, metavar="SPEC.toml", help="FILE's outcome and inputs")
    add_seed_and_workers(parser)
    add_read_options(parser)


def _add_report_option(parser: ArgumentParser) -> None:
    summary = "the report to start or add to (default: study.html)"
    parser.add_argument("--report", type=Path, default=Path("study.html"), metavar="FILE", help=summary)


def _names(text: str) -> list[str]:
    if not (names := text.replace(",", " ").split()):
        raise ArgumentTypeError("name at least one input")
    return names


def _require_spec_with_file(arguments: Namespace) -> None:
    if bool(arguments.file) != bool(arguments.spec):
        raise TrainingError("FILE and --spec go together. For NHANES, give --data alone.")


def run_parts(arguments: Namespace) -> None:
    _require_spec_with_file(arguments)
    from impact_risk.training.cohort.spec import CohortSpec, read_spec
    from impact_risk.training.nhanes.cohort import load_cohort
    from impact_risk.training.study import figures, sources
    from impact_risk.training.study.report import Report, Section
    from impact_risk.training.study.study import Study

    report, plan = Report(arguments.report), sources.read_plan(arguments.plan, for_nhanes=not arguments.file)
    if arguments.file:
        spec = read_spec(arguments.spec, CohortSpec)
        people = sources.table_people(arguments.file, spec, read_options(arguments))
    else:
        people = sources.nhanes_people(load_cohort(arguments.data))
    study = Study(people, plan, arguments.seed, arguments.workers)
    print(study.description, flush=True)
    table = arguments.file and arguments.file.resolve()
    for part in arguments.parts:
        started, section = (
            time.monotonic(),
            Section(f"{PARTS[part]}: {people.name}", study.description, table),
        )
        with figures.style():
            import_module(f"{__package__}.parts.{part}").write(study, section)
        report.put(section)
        print(f"{PARTS[part]}: {time.monotonic() - started:.0f} s", flush=True)
    print(f"Wrote {report.path}")


def run_publish(arguments: Namespace) -> None:
    _require_spec_with_file(arguments)
    from impact_risk.model_store.store import ModelStore
    from impact_risk.schemas.catalogue import MODEL_INPUTS
    from impact_risk.schemas.manifest import MODEL_NAME_PATTERN

    name, store = arguments.name, ModelStore(arguments.store)
    if name in MODEL_INPUTS:
        raise TrainingError(f"{name} is the name of a shipped model. Give yours another.")
    if not re.fullmatch(MODEL_NAME_PATTERN, name):
        raise TrainingError(
            "--name takes up to 64 lower-case letters, digits, - and _, and starts with a letter."
        )
    # A folder that cannot be made should fail now, not after the training.
    store.root.mkdir(parents=True, exist_ok=True)

    from impact_risk.training.publish import publish
    from impact_risk.training.study.publishing import draft_from_nhanes, draft_from_table

    if arguments.file:
        source = arguments.file, arguments.spec, read_options(arguments)
        draft = draft_from_table(name, arguments.inputs, *source, arguments.seed)
    else:
        draft = draft_from_nhanes(
            name, arguments.inputs, arguments.data, arguments.seed or 0, arguments.workers
        )
    manifest = publish(draft, store)
    print(f"Inputs: {', '.join(spec.name for spec in manifest.inputs)}")
    for line in manifest.card.performance if manifest.card else ():
        horizon = f" at {line.horizon_years} y" if line.horizon_years else ""
        print(f"Out of sample{horizon}: AUROC {line.auroc}, expected/observed {line.expected_over_observed}")
    announce(manifest, store)


def run_validate(arguments: Namespace) -> None:
    from impact_risk.model_store.store import ModelStore
    from impact_risk.training.cohort.spec import Outcome
    from impact_risk.training.study import figures
    from impact_risk.training.study.parts import validation
    from impact_risk.training.study.report import Report, Section
    from impact_risk.training.study.site import Labels, read_site

    report, model = (
        Report(arguments.report),
        ModelStore(arguments.store).load(arguments.model, arguments.version),
    )
    outcome = Outcome(column=arguments.outcome, positive=arguments.positive)
    labels = Labels(outcome, arguments.horizon, arguments.follow_up, arguments.time_unit, arguments.by)
    site = read_site(
        arguments.file, model, labels, read_options(arguments), dict(arguments.map), arguments.ignore
    )
    horizon = f", {arguments.horizon}-year risk" if arguments.horizon else ""
    section = Section(
        f"Validation of {model.name} on {arguments.file.name}{horizon}",
        f"Version {model.version} predicts {model.manifest.outcome}. The outcome is {outcome.column}.",
        (arguments.file.resolve(), model.version, labels),
    )
    with figures.style():
        summary = validation.write(site, section)
    report.put(section)
    print(*site.reading, *site.tally, *summary, f"Wrote {report.path}", sep="\n")
