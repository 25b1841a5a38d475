"""One of our models, in `xgboost`, `shap` and `lime`."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit
from scipy.stats import spearmanr

from impact_risk.scoring.sampled_lime import sample_lime
from impact_risk.scoring.summaries import Summaries


class PeerModel:
    """`BENCH_WORKLOAD` names a folder with a version's files, and 100 reference rows for SHAP."""

    def __init__(self) -> None:
        self.folder = Path(os.environ["BENCH_WORKLOAD"])
        # More threads only slow a single row down.
        self.booster = xgboost.Booster({"nthread": 1}, model_file=self.folder / "model.ubj")
        self.reference = np.load(self.folder / "reference.npy")
        manifest = json.loads((self.folder / "manifest.json").read_bytes())
        self._names = [spec["name"] for spec in manifest["inputs"]]
        self._levels = [[choice["value"] for choice in spec["choices"]] for spec in manifest["inputs"]]
        self._categorical = [spec["type"] in ("choice", "boolean") for spec in manifest["inputs"]]
        self._line = next((c["intercept"], c["slope"]) for c in manifest["calibrations"] if c["years"] == 5)
        self._bins = Summaries.from_arrays(np.load(self.folder / "summaries.npz")).bins

    @cached_property
    def tree_explainer(self) -> Any:
        import shap

        return shap.TreeExplainer(self.booster, self.reference, feature_perturbation="interventional")

    def margin(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(matrix, predict_type="margin", validate_features=False)

    def shap(self, matrix: np.ndarray) -> np.ndarray:
        return self.tree_explainer.shap_values(matrix, check_additivity=False)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        data = xgboost.DMatrix(matrix, nthread=1)
        return self.booster.predict(data, pred_contribs=True, validate_features=False)

    def lime(self, row: np.ndarray) -> np.ndarray:
        return sample_lime(self.margin, self._bins, self._categorical, row, 5000, seed=0)[1]

    def row(self, inputs: dict[str, Any]) -> list[float]:
        """Nothing is validated and no unit is converted, which favours the peers."""
        values = (inputs.get(name, np.nan) for name in self._names)
        return [
            value["value"] if type(value) is dict else levels.index(value) if type(value) is str else value
            for value, levels in zip(values, self._levels, strict=True)
        ]

    def answer(self, job: str, values: list[float]) -> dict[str, Any]:
        matrix, (intercept, slope) = np.array([values], np.float32), self._line
        answer: dict[str, Any] = {"risk": float(expit(intercept + slope * float(self.margin(matrix)[0])))}
        if job in ("shap", "consistency"):
            answer["shap"] = (slope * self.shap(matrix)[0]).tolist()
        if job in ("lime", "consistency"):
            answer["lime"] = (slope * self.lime(matrix[0])).tolist()
        if job == "consistency":
            answer["sign_agreement"] = float(np.mean(np.sign(answer["shap"]) == np.sign(answer["lime"])))
            answer["spearman"] = float(spearmanr(answer["shap"], answer["lime"]).statistic)
        return answer

    def answer_batch(self, job: str, ids: list[str], rows: list[list[float]]) -> list[dict[str, Any]]:
        matrix, (intercept, slope) = np.array(rows, np.float32), self._line
        risks = expit(intercept + slope * self.margin(matrix)).tolist()
        results = [{"id": each, "risk": risk} for each, risk in zip(ids, risks, strict=True)]
        if job == "shap":
            for result, values in zip(results, (slope * self.contributions(matrix)).tolist(), strict=True):
                result["shap"] = values
        return results
