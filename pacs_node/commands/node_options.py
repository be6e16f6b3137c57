"""The options of the commands that run and operate a node."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from pacs_node.store.states import State

MOST_ROWS = 1_000_000


def add_node_commands(command: Callable[[str, str, str | None], ArgumentParser]) -> None:
    def add(name: str, summary: str, module: str | None = None, job: bool = False) -> Callable[..., object]:
        parser = command(name, summary, module)
        if job:
            parser.add_argument("job", type=int, metavar="JOB", help="its number in `fetal-svr jobs`")
        return _with_config(parser)

    add("serve", "run the node until SIGTERM")
    option = add("worker", "reconstruct for a node on another host, until SIGTERM")
    option("--queue", action="append", metavar="NAME", help="may be repeated (default: every rule's queue)")
    option("--device", metavar="D", help="in place of the configuration's")
    option("--name", default="worker", help="tells apart the workers of one host (default: %(default)s)")

    config = command("config", "check a configuration, or try its rules", None)
    actions = config.add_subparsers(dest="action", required=True)
    option = _with_config(actions.add_parser("check", help="name each mistake and its line"))
    option("--json", action="store_true", help="print every setting, defaults included")
    option = _with_config(actions.add_parser("try", help="show what the rules would do with DICOM files"))
    option("inputs", nargs="+", type=Path, metavar="PATH", help="DICOM files, or folders of them")
    option("--caller", metavar="AE", help="as if sent by this title (default: the first caller)")
    option("--called", metavar="AE", help="as if sent to this title (default: the node's)")

    add("status", "show whether the node is working; exit code 1 if not")("--json", action="store_true")
    add("doctor", "try everything that the node depends on")
    add("echo", "see whether destinations answer", "doctor")("names", nargs="*", metavar="NAME", help="default: all")
    option = add("jobs", "list the node's newest jobs")
    option("--last", type=_count, default=50, metavar="N", help="default: %(default)s")
    option("--state", action="append", choices=[state.value for state in State], metavar="STATE")
    option("--search", default="", metavar="TEXT", help="in the patient's name and ID, the accession number and date")
    option("--json", action="store_true", help="for programs")
    option = add("audit", "show who sent, viewed, released and changed what", "jobs")
    option("job", nargs="?", type=int, metavar="JOB", help="default: all")
    option("--last", type=_count, default=200, metavar="N", help="default: %(default)s")

    option = add("run", "run an exam now, or again as a new version", "act", job=True)
    option("--stacks", nargs="+", metavar="NAME", help="use only these, such as series-3")
    option("--rule", metavar="NAME", help="use this rule in place of the one that matched")
    add("release", "send a held volume", "act", job=True)
    add("reject", "give a job up, so that it is never sent", "act", job=True)("--why", default="", metavar="TEXT")
    add("resend", "send a job's stored series again", "act", job=True)("--to", metavar="NAME", help="default: its own")
    option = add("retry", "run a failed or set-aside job again", "act", job=True)
    option("--rule", metavar="NAME", help="use this rule in place of the one that matched")
    option = add("fetch", "have a PACS send an earlier exam to the node", "act")
    option("accession", metavar="ACCESSION", help="the exam's accession number")
    option("--from", dest="source", metavar="NAME", help="a destination (default: the only C-STORE one)")


def _with_config(parser: ArgumentParser) -> Callable[..., object]:
    parser.add_argument("--config", required=True, type=Path, metavar="FILE")
    return parser.add_argument


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= MOST_ROWS):
        raise ArgumentTypeError(f"give a number from 1 to {MOST_ROWS:,}")
    return int(text)
