"""Time each library on the workload, and save its times and its first answers beside it."""

import json
import os
from collections.abc import Callable

import numpy as np
import pandas as pd
import shapiq
from woodelf.explainer import WoodelfExplainer

from benchmarks.measure import median_seconds, seconds_of
from benchmarks.peers.explainers import PeerModel

CHECKED_ROWS = 20
_TRIAL_SECONDS = 1.5
Explain = Callable[[np.ndarray], np.ndarray]


def projected_seconds(explain: Explain, patients: np.ndarray) -> float:
    """Only the marginal cost is projected, so a library with a long set-up is not held to be slow."""
    rows, seconds = 50, seconds_of(lambda: explain(patients[:50]))
    while True:
        more = min(4 * rows, len(patients))
        longer = seconds_of(lambda: explain(patients[:more]))  # noqa: B023
        if more == len(patients) or longer - seconds > _TRIAL_SECONDS:
            return longer + (longer - seconds) / (more - rows) * (len(patients) - more)
        rows, seconds = more, longer


def main() -> None:
    model = PeerModel()
    patients = np.load(model.folder / "patients.npy")
    names = model.booster.feature_names or [f"f{column}" for column in range(patients.shape[1])]
    interventional = shapiq.TreeExplainer(
        model.booster, mode="interventional", reference_dataset=model.reference
    )
    path_dependent = shapiq.TreeExplainer(model.booster)
    woodelf = WoodelfExplainer(model.booster, pd.DataFrame(model.reference, columns=names))

    def by_shapiq(explainer: shapiq.TreeExplainer) -> Explain:
        return lambda rows: np.array([explainer.explain(row).get_n_order_values(1) for row in rows])

    explainers: dict[str, Explain] = {
        "shap": model.shap,
        "shapiq": by_shapiq(interventional),
        "shapiq, path-dependent": by_shapiq(path_dependent),
        "pred_contribs": model.contributions,
    }
    singles = explainers | {"lime": lambda rows: np.array([model.lime(row) for row in rows])}
    singles["inplace_predict"] = model.margin
    times = {
        "one": {
            name: median_seconds(lambda row, run=run: run(patients[row : row + 1]), 2000)
            for name, run in singles.items()
        }
    }
    explainers["woodelf"] = lambda rows: woodelf.shap_values(pd.DataFrame(rows, columns=names), verbose=False)
    answers = {name: run(patients[:CHECKED_ROWS]) for name, run in (singles | explainers).items()}
    np.savez(model.folder / "answers.npz", **answers)

    model.booster.set_param("nthread", os.cpu_count())
    fastest = min(explainers, key=lambda name: projected_seconds(explainers[name], patients))
    times["all"] = {
        fastest: seconds_of(lambda: explainers[fastest](patients)),
        "inplace_predict": median_seconds(lambda _: model.margin(patients), 9),
    }
    (model.folder / "times.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main()
