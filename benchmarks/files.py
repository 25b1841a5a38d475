"""`impact score` against pandas with XGBoost, each a whole process from file to file; and data frames."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit

from benchmarks.measure import Run, duration, median_seconds, print_table, ratio, run_process
from benchmarks.patients import varied_patients
from benchmarks.peers import pandas_xgboost as peer
from impact_risk import score_frame
from impact_risk.model_store.locations import SHIPPED
from impact_risk.model_store.store import ModelStore
from impact_risk.scoring.model import Model
from impact_risk.tables.headers import header_of

IMPACT = Path(sys.executable).parent / "impact"
ROWS_AT_A_TIME = 100_000
FILES = (
    (".csv", 0.0001),
    (".csv", 0.1),
    (".csv", 1),
    (".parquet", 1),
    (".jsonl", 0.1),
    (".jsonl", 0.3),
    (".xlsx", 0.03),
)
"""Each format, and its share of --rows."""
FRAME_ROWS = (100, 100_000)


class Bench:
    def __init__(self, store: ModelStore, name: str, scratch: Path, seed: int) -> None:
        self._store, self._model, self._scratch, self._seed = store, store.load(name), scratch, seed
        self._folder = store.folder(name)
        # Both programs get Python's bytecode cache, as after an ordinary install, and every core.
        unset = ("PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS")
        self._environment = {key: value for key, value in os.environ.items() if key not in unset}
        self._environment["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")

    def patients(self, rows: int, suffix: str = ".csv") -> Path:
        path = self._scratch / f"{rows}{suffix}"
        if not path.exists() and suffix == ".csv":
            write_patients(path, self._model, rows, self._seed)
        elif not path.exists():
            peer.WRITERS[suffix](peer.READERS[".csv"](self.patients(rows)), path)
        return path

    def ours(self, source: Path, *options: str) -> Run:
        (output := source.with_stem("ours")).unlink(missing_ok=True)
        model = ("--model", self._model.name, "--store", self._store.root)
        return run_process([IMPACT, "score", source, *model, "--output", output, *options], self._environment)

    def both(self, source: Path, explain: bool = False, peers_source: Path | None = None) -> tuple[Run, Run]:
        ours = self.ours(source, *(["--explain", "shap"] if explain else []))
        paths = (self._folder, peers_source or source, source.with_stem("theirs"))
        theirs = run_process(
            [sys.executable, peer.__file__, *paths, *(["shap"] if explain else [])], self._environment
        )
        check_agreement(*(head_of(source.with_stem(each)) for each in ("ours", "theirs")))
        return ours, theirs

    def typical(self, source: Path) -> tuple[Run, Run]:
        """Each side's median of three runs, taken in turns."""
        ours, theirs = zip(*(self.both(source) for _ in range(3)), strict=True)
        return sorted(ours)[1], sorted(theirs)[1]

    def frames(self, rows: int) -> tuple[float, float]:
        frame = peer.READERS[".csv"](self.patients(rows))
        ours = partial(score_frame, model=self._model.name, store=self._store.root, threads=os.cpu_count())
        # Threads can cost XGBoost more than they save on a small frame, so the peer gets the better of both.
        scorers = (ours, peer.Scorer(self._folder), peer.Scorer(self._folder, threads=1))
        check_agreement(*(score(frame) for score in scorers[:2]))
        own, *peers = (median_seconds(lambda _, score=score: score(frame), 200) for score in scorers)
        return own, min(peers)


def write_patients(path: Path, model: Model, rows: int, seed: int) -> None:
    """A shorter file starts as a longer one does."""
    with path.open("wb") as file:
        for start in range(0, rows, ROWS_AT_A_TIME):
            values = varied_patients(model, ROWS_AT_A_TIME, seed + start)[: rows - start]
            columns = {"id": pa.array([f"{number:09}" for number in range(start, start + len(values))])}
            for spec, column in zip(model.inputs, values.T, strict=True):
                cells = pa.array(column, from_pandas=True)
                if not spec.is_numeric:
                    levels = [choice.value for choice in spec.choices] or ["no", "yes"]
                    cells = pa.array(levels).take(cells.cast(pa.int64()))
                columns[header_of(spec)] = cells
            options = pyarrow.csv.WriteOptions(include_header=not start, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def head_of(path: Path) -> pd.DataFrame:
    if path.suffix == ".csv":
        return pd.read_csv(path, dtype={"id": str, "warning": str}, nrows=ROWS_AT_A_TIME)
    return peer.READERS[path.suffix](path)


def check_agreement(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """The two kinds of SHAP value share out the same total in different ways, so totals are compared."""
    ours = ours[: len(theirs)]
    pd.testing.assert_series_equal(ours["id"], theirs["id"])
    np.testing.assert_allclose(ours["risk"], theirs["risk"], rtol=1e-4, equal_nan=False)
    if "base_value" in ours:
        total = ours.filter(regex="^shap_|base_value|unknown_attribution").sum(axis=1)
        np.testing.assert_allclose(expit(total), theirs["risk"], rtol=1e-4)


def compared(job: str, rows: int, ours: Run, theirs: Run, target: int = 2) -> tuple[str, ...]:
    return (
        job,
        f"{rows:,}",
        duration(ours.seconds),
        duration(theirs.seconds),
        ratio(theirs.seconds / ours.seconds, target),
        f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}x",
        f"{ours.megabytes:,.0f} MB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the largest compared files")
    parser.add_argument("--model", default="professional")
    parser.add_argument("--store", type=Path, default=SHIPPED)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows, fewer = arguments.rows, arguments.rows // 50

    with TemporaryDirectory() as scratch:
        bench = Bench(ModelStore(arguments.store), arguments.model, Path(scratch), arguments.seed)
        for suffix in peer.READERS:  # Python and Numba compile once after an install.
            bench.both(bench.patients(100, suffix), explain=True)
        sizes = [(suffix, round(share * rows)) for suffix, share in FILES]
        runs = {(suffix, count): bench.typical(bench.patients(count, suffix)) for suffix, count in sizes}
        table = [compared(f"risk, `{suffix}`", count, *both) for (suffix, count), both in runs.items()]

        ours, theirs = bench.both(bench.patients(rows), True, bench.patients(fewer))
        # Starting Python and importing are counted once, and only the work is scaled up.
        more = float(theirs.last_line) * (rows / fewer - 1)
        scaled = theirs._replace(seconds=theirs.seconds + more)
        row = compared("SHAP, `.csv`", rows, ours, scaled, 20)
        table.append((*row[:5], "", row[6]))

        for count in FRAME_ROWS:
            own, peers = bench.frames(count)
            figures = (duration(own), duration(peers), ratio(peers / own, 2))
            table.append(("risk, `score_frame`", f"{count:,}", *figures, "", ""))
        print_table(
            f"Files and data frames: `{arguments.model}`",
            ("job", "rows", "ours", "pandas, XGBoost", "faster by (target)", "in CPU time", "our memory"),
            table,
        )
        print(f"\nThe risks agree. The peer's SHAP time is scaled up from {fewer:,} rows of `pred_contribs`.")

        header, _, lines = bench.patients(rows).read_bytes().partition(b"\n")
        with (longer := Path(scratch, "tenfold.csv")).open("wb") as file:
            file.writelines([header + b"\n", *[lines] * 10])
        once, tenfold = runs[".csv", rows][0], bench.ours(longer)
    print(
        f"{10 * rows:,} rows of CSV took {tenfold.seconds / once.seconds:.1f} times the time of {rows:,}, "
        f"and {tenfold.megabytes / once.megabytes:.2f} times the memory."
    )


if __name__ == "__main__":
    main()
