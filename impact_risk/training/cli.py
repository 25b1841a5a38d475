"""The `impact-train` command. Subcommands import their libraries only when they run."""

import sys
from collections.abc import Sequence

from impact_risk.command_line import run_command
from impact_risk.training.cohort import command as cohort_command
from impact_risk.training.nhanes import download_command, train_command, tune_command
from impact_risk.training.study import command as study_command

COMMANDS = (download_command, train_command, tune_command, cohort_command, study_command)


def main(argv: Sequence[str] | None = None) -> None:
    try:
        run_command("impact-train", "Train, evaluate and publish models.", COMMANDS, argv)
    except ModuleNotFoundError as error:
        sys.exit(f"impact-train: {error.name} is not installed. Install the extra: impact-risk[train].")
