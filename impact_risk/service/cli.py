"""The `impact` command."""

from collections.abc import Sequence

from impact_risk.command_line import run_command
from impact_risk.service.commands import operate, score, serve

COMMANDS = (serve, score, operate)


def main(argv: Sequence[str] | None = None) -> None:
    run_command("impact", "Explained mortality risk.", COMMANDS, argv)
