"""The `qlab` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from qlab.errors import QlabError

COMMANDS = {
    "lab": "copy the lessons to a working folder and open them in JupyterLab",
    "doctor": "check this installation, and get it ready for a day without network",
    "audit": "check whether a model's weights are safe to quantize",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="qlab", description="A course on how llama.cpp quantizes weights.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:  # the others' imports would only slow this one's start
            module = importlib.import_module(f"qlab.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words or ["--help"])
    try:
        return int(arguments.run(arguments))
    except (QlabError, OSError) as error:
        print(f"qlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
