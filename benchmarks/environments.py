"""The peers, at their newest versions, in environments of their own, since their pins conflict."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_UV = Path(sys.executable).parent / "uv"
_EXPLAINERS = ("xgboost-cpu" if sys.platform == "linux" else "xgboost", "shap", "lime", "numba")
_PACKAGES = {
    "libraries": (*_EXPLAINERS, "shapiq", "woodelf-explainer", "fastapi", "uvicorn[standard]"),
    "mlserver": (*_EXPLAINERS, "mlserver", "httptools"),
    "bentoml": (*_EXPLAINERS, "bentoml", "uvloop", "httptools"),
}
# The newest XGBoost, shap and shapiq need 3.12, and MLServer runs on nothing later.
_PYTHON = os.environ.get("BENCH_PYTHON", "3.12")


@cache
def programs(environment: str) -> Path:
    """The environment's folder of programs, once it is up to date."""
    folder = ROOT / ".venv-bench" / environment
    if not folder.exists() and subprocess.call([_UV, "venv", "--quiet", "--python", _PYTHON, folder]):
        sys.exit("The peers need Python 3.12. Set BENCH_PYTHON to its path.")
    python = ("--quiet", "--python", folder / "bin" / "python")
    subprocess.run([_UV, "pip", "install", "--upgrade", *python, *_PACKAGES[environment]], check=True)
    installed = json.loads(subprocess.check_output([_UV, "pip", "list", "--format", "json", *python]))
    wanted = {package.partition("[")[0] for package in _PACKAGES[environment]}
    versions = ", ".join(f"{each['name']} {each['version']}" for each in installed if each["name"] in wanted)
    print(f"\nPeers ({environment}): {versions}.", flush=True)
    return folder / "bin"
