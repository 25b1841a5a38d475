"""What `impact` and `impact-train` do alike."""

import argparse
import sys
from collections.abc import Sequence
from types import ModuleType

from impact_risk.schemas.errors import ImpactError


def run_command(name: str, about: str, commands: Sequence[ModuleType], argv: Sequence[str] | None) -> None:
    parser = argparse.ArgumentParser(prog=name, description=about)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in commands:
        command.add_parser(subparsers)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except (ImpactError, OSError) as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
