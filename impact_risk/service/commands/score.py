"""`impact score`: risks for a file of patients."""

import gc
import os
import signal
import sys
from argparse import ArgumentTypeError, Namespace
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from impact_risk.schemas.errors import ImpactError
from impact_risk.service.commands.lean import NUMBA_EXTRAS, without
from impact_risk.tables.arguments import add_matching_options, add_read_options, read_options

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "score",
        help="score a file of patients",
        description="Write each patient's risk beside the file's own columns. "
        'A unit goes in its header: "creatinine [mg/dL]".',
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="CSV, Excel (.xlsx), Parquet or JSON Lines")
    add("--model", required=True, metavar="NAME", help="from `impact models list`")
    add(
        "--output", "-o", type=Path, metavar="FILE", help="in any of those formats (default: FILE.scored.EXT)"
    )
    add("--explain", choices=["shap", "lime"], help="add a column of attributions for each input")
    add("--reference", choices=["population", "peers"], default="population", help="for SHAP")
    add("--horizon", "--horizon-years", type=int, metavar="YEARS", help="1, 3, 5 (the default) or 10")
    add("--version", help="of the model (default: the current one)")
    add("--store", type=Path, metavar="DIR", help="the folder of models (default: IMPACT_STORE, or your own)")
    add_matching_options(parser)
    add("--dry-run", action="store_true", help="show which column holds which input, and write nothing")
    add("--template", action="store_true", help="write FILE (default: NAME.csv) with the model's headers")
    add("--threads", type=_thread_count, metavar="N", help="default: one for each core")
    add_read_options(parser)
    parser.set_defaults(run=run)


def _thread_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("give a whole number from 1 up")
    return int(text)


def run(arguments: Namespace) -> None:
    if "numpy" in sys.modules:  # Called from a program, whose process is not ours to tune.
        _score(arguments)
        return
    if isinstance(sys.stdout, TextIOWrapper):  # Not every terminal can show a unit such as 10⁶/µL.
        sys.stdout.reconfigure(errors="replace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with without("pandas", *NUMBA_EXTRAS):  # Arrow would import pandas.
        _score(arguments)
    gc.freeze()  # Or Python would search them all once more on its way out.


def _score(arguments: Namespace) -> None:
    from tqdm import tqdm

    from impact_risk.model_store.store import ModelStore
    from impact_risk.tables.files import FileJob, write_template
    from impact_risk.tables.headers import HeaderMatcher
    from impact_risk.tables.report import describe_mapping, describe_outcome
    from impact_risk.tables.scorer import Question

    model = ModelStore(arguments.store).load(arguments.model, arguments.version)
    path = arguments.file
    if arguments.template:
        output = arguments.output or path or Path(f"{model.name}.csv")
        write_template(model, output)
        print(f"Wrote {output}")
        return
    if path is None:
        raise ImpactError("Name the FILE to score, or pass --template to write an empty one.")
    if len(dict(arguments.map)) < len(set(arguments.map)):
        raise ImpactError("--map gives one column two meanings. Keep one.")

    question = Question(arguments.horizon, arguments.explain, arguments.reference)
    matcher = HeaderMatcher(model.inputs, dict(arguments.map), arguments.ignore)
    job = FileJob(path, model, question, matcher, read_options(arguments)._replace(threads=arguments.threads))
    if arguments.dry_run:
        print(*describe_mapping(job), sep="\n")
        return

    # A scheduler stops a job with SIGTERM, which must clear the draft away as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    output = arguments.output or path.with_suffix(f".scored{path.suffix}")
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
    with tqdm(total=1, bar_format=layout, disable=None, leave=False) as bar:

        def report(rows: int, share: float) -> None:
            bar.set_description_str(f"{rows:,} rows", refresh=False)
            bar.update(share - bar.n)

        tally = job.run(output, report)
    print(*describe_mapping(job), *describe_outcome(job, tally), f"Wrote {output}", sep="\n")
    if tally.refused == tally.rows:
        raise ImpactError("No row could be scored.")
