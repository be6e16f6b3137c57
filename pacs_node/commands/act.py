"""`fetal-svr run`, `release`, `reject`, `resend`, `retry` and `fetch`."""

from __future__ import annotations

from argparse import Namespace

from pacs_node import actions, worklist
from pacs_node.commands.opening import acting_user, existing_node
from pacs_node.config import Destination
from pacs_node.net.fetching import fetch
from pacs_node.node import Node
from pacs_node.store.states import State
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    with existing_node(options.config) as node:
        print(_fetch(node, options) if options.command == "fetch" else _act(node, acting_user(), options.job, options))
    return 0


def _act(node: Node, user: str, job: int, options: Namespace) -> str:
    match options.command:
        case "release":
            actions.release(node, user, job)
            return f"Job {job} is released, and the node will send it."
        case "reject":
            actions.reject(node, user, job, options.why)
            return f"Job {job} is rejected, and its volume will not be sent."
        case "resend":
            actions.resend(node, user, job, options.to)
            return f"The node will send job {job} again."
        case "retry":
            actions.retry(node, user, job, options.rule)
            return f"Job {job} is queued again."
    if worklist.detail(node, None, job).job.state == State.RECEIVING and not (options.stacks or options.rule):
        actions.run_now(node, user, job)
        return f"Job {job} is queued."
    return f"Job {actions.run_again(node, user, job, options.stacks, options.rule)} is queued, as a new version."


def _fetch(node: Node, options: Namespace) -> str:
    names = [name for name, one in node.config.destinations.items() if isinstance(one, Destination)]
    if not options.source and len(names) != 1:
        raise InputError(f"Say which PACS to ask with --from; the C-STORE destinations are {names}.")
    count = fetch(node, acting_user(), options.source or names[0], options.accession)
    return f"The PACS sent {count} objects. The exam now follows the rules; see `fetal-svr jobs`."
