"""Each package imports only those before it, and serving stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import impact_risk

RANKS = {
    "schemas": 0,
    "command_line": 1,
    "scoring": 1,
    "model_store": 2,
    "tables": 3,
    "service": 4,
    "training": 4,
}


def test_packages_import_only_those_before_them():
    edges = set()
    for package in RANKS:
        for path in (Path(impact_risk.__file__).parent / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("impact_risk."):
                    edges.add((package, node.module.split(".")[1]))
    assert ("service", "scoring") in edges
    assert not {(user, used) for user, used in edges if user != used and RANKS[used] >= RANKS[user]}


def test_the_service_loads_no_training_or_table_library():
    program = "import sys; from impact_risk.service.app import create_app; create_app(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "numba" in loaded
    assert not loaded & {"xgboost", "shap", "lime", "sklearn", "pandas", "pyarrow", "matplotlib"}
