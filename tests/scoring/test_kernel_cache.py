import shutil
import subprocess
import sys
from pathlib import Path

import impact_risk

KERNEL = """
from impact_risk.scoring.arrays import kernel
from impact_risk.scoring.width import WIDTH

@kernel
def width():
    return WIDTH
"""
CALL = "from impact_risk.scoring.reader import width; print(width(), len(width.stats.cache_hits))"


def test_an_upgrade_that_changes_only_what_a_kernel_imports_compiles_it_again(tmp_path):
    source, copy = Path(impact_risk.__file__).parent, tmp_path / "impact_risk"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    (copy / "scoring" / "reader.py").write_text(KERNEL)

    def width_and_cache_hits(width):
        (copy / "scoring" / "width.py").write_text(f"WIDTH = {width}\n")
        return subprocess.check_output([sys.executable, "-B", "-c", CALL], cwd=tmp_path, text=True).split()

    assert [width_and_cache_hits(width) for width in (8, 8, 16)] == [["8", "0"], ["8", "1"], ["16", "0"]]
