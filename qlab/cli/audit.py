"""`qlab audit PATH`: search a weight file for what breaks quantizers, or for signs that one broke."""

import argparse
import gc
import json
import sys

from qlab.errors import QlabError

CLEAN, FAULTY, UNREADABLE = 0, 1, 3  # argparse takes 2, for a mistake in the command itself


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", help="a GGUF, safetensors, .npy or .npz file, a safetensors index, or a folder"
    )
    parser.add_argument("--json", action="store_true", help="print every finding and tensor as JSON")
    parser.add_argument(
        "--all", action="store_true", help="list every finding, not the first few of each kind"
    )
    parser.add_argument("--strict", action="store_true", help=f"exit with {FAULTY} on warnings too")
    parser.epilog = f"Exit status: {CLEAN} clean, {FAULTY} faulty, {UNREADABLE} unreadable."


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help is quick. Nothing imported is garbage: skip searching it, now and at exit.
    gc.disable()
    from tqdm import tqdm

    from qlab.models.auditing import audit
    from qlab.views.report import EXAMPLES, describe_report

    gc.freeze()
    gc.enable()
    try:
        with tqdm(desc="Auditing", unit=" weights", unit_scale=True, leave=False, disable=None) as bar:

            def progress(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            report = audit(arguments.path, progress=progress)
    except QlabError as error:
        print(error, file=sys.stderr)
        return UNREADABLE
    if arguments.json:
        print(json.dumps(report.as_dict(), indent=2))
    else:
        encoding = sys.stdout.encoding or "utf-8"
        text = describe_report(report, None if arguments.all else EXAMPLES)
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    warned = any(finding.severity == "warning" for finding in report.findings)
    return FAULTY if report.faulty or (arguments.strict and warned) else CLEAN
