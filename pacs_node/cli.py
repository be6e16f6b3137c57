"""The `fetal-svr` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pacs_node.commands.engine_options import add_engine_options, add_evaluation_options
from pacs_node.commands.node_options import add_node_commands
from reconstruction import RESEARCH_USE, __version__
from reconstruction.errors import InputError
from reconstruction.training.options import add_options as add_training_options

BAD_INPUT, NOT_PASSED, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(import_module(f"pacs_node.commands.{options.module}").run(options))
    except (InputError, OSError) as error:
        print(f"fetal-svr: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fetal-svr", description="One 3D fetal brain volume from stacks of T2 slices.", epilog=RESEARCH_USE
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, module: str | None = None) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.set_defaults(module=module or name)
        return added

    reconstruct = command("reconstruct", "reconstruct one exam from files")
    reconstruct.epilog = (
        f"Exit code: 0 for the verdict pass, {NOT_PASSED} for review or fail, anything else for an error."
    )
    reconstruct.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="DICOM or NIfTI files, or folders of them"
    )
    reconstruct.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="an earlier result there is replaced"
    )
    reconstruct.add_argument(
        "--masks", type=Path, metavar="DIR", help="brain masks named like the NIfTI stacks (default: find the brain)"
    )
    add_engine_options(reconstruct)

    inspect = command("inspect", "show how DICOM files are read: series, stacks, and why each is used or not")
    inspect.add_argument("inputs", nargs="+", type=Path, metavar="PATH", help="DICOM files, or folders of them")
    inspect.add_argument("--json", action="store_true", help="for programs")

    add_training_options(command("train", "train one network, resumably"))
    add_evaluation_options(command("evaluate", "score the networks on simulated exams of known brains"))

    user = command("user", "manage the console's users")
    user.add_argument("action", choices=["add", "password", "remove", "list"])
    user.add_argument("name", nargs="?")
    user.add_argument("--role", choices=["administrator", "reader"], default="reader", help="default: %(default)s")
    user.add_argument("--config", required=True, type=Path, metavar="FILE")

    demo = command("demo", "send an exam through a node to a small PACS, all on this machine")
    demo.add_argument(
        "--exam", type=Path, metavar="DIR", help="DICOM files or NIfTI stacks (default: a generated phantom)"
    )
    demo.add_argument("--out", type=Path, default=Path("demo-output"), metavar="DIR", help="default: %(default)s")

    add_node_commands(command)
    return parser
