"""The reconstruction task."""

from __future__ import annotations

import errno
import logging
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from dicom_io.account import write_account
from dicom_io.exam import read_exam, survey
from dicom_io.patient import cannot_be_pregnant
from pacs_node.config import Rule
from pacs_node.dry_run import read_headers, route
from pacs_node.logs import describe
from pacs_node.node import Node
from pacs_node.processing import process_exam
from pacs_node.rules import NO_RULE, NOT_FETAL, reason_to_leave_out
from pacs_node.store import jobs, leases
from pacs_node.store.files import flush_tree, make_durably
from pacs_node.store.tables import Job
from pacs_node.work.pulse import renewing
from pacs_node.work.warm_up import kept_models
from pacs_node.worklist import source_paths
from reconstruction.errors import InputError
from reconstruction.report import ACCOUNT
from reconstruction.stopwatch import Stopwatch

log = logging.getLogger(__name__)

WORKING_SHARE = 0.25
"""Of the disk's reserve. Exams that are in may use the rest, so that they can leave."""


def reconstruct_next(node: Node, holder: leases.Holder, queues: Collection[str]) -> None:
    """Safe to run twice: it does nothing unless a job is due."""
    if not node.has_room(WORKING_SHARE) or (job := jobs.claim(node.database, node.config, holder, queues)) is None:
        return
    out = node.folder.result(f"{job.id}-attempt-{job.lease}")
    try:
        with renewing(node, job):
            _remove_earlier_attempts(node, job)
            _attempt(node, job, out)
    except Exception as error:
        log.exception("Attempt %d stopped.", job.attempts, extra={"job": job.id})
        of_the_job_table = isinstance(error, SQLAlchemyError)
        if not of_the_job_table:  # a commit whose answer was lost may have counted
            shutil.rmtree(out, ignore_errors=True)
        refund = of_the_job_table or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        jobs.record_error(node.database, job, f"The reconstruction stopped: {describe(error)}.", refund)


def _remove_earlier_attempts(node: Node, job: Job) -> None:
    """The lease is checked after the listing, so that a worker that was frozen spares its successor's result."""
    if folders := list(node.folder.results.glob(f"{job.id}-attempt-*")):
        with node.database.read() as session:
            held = leases.still_held(session, job)
        for folder in folders if held else ():
            shutil.rmtree(folder, ignore_errors=True)


def _attempt(node: Node, job: Job, out: Path) -> None:
    config, stopwatch, paths = node.config, Stopwatch(), source_paths(node, job)
    for path in paths:
        path.stat()  # a spool that is not mounted must not pass for a smaller exam
    make_durably(out)
    try:
        rule = _rule(node, job, paths)
        with stopwatch.stage("read"):
            exam = read_exam(paths, job.chosen or _series_of(rule, paths))
        models = kept_models(config.device, config.weights_dir)
        verdict = process_exam(exam, models, rule.reconstruction, out, stopwatch, rule.outputs, job.version).verdict
    except InputError as error:
        log.warning("Set aside. %s", error, extra={"job": job.id})
        with suppress(InputError):
            write_account(survey(paths, job.chosen), out / ACCOUNT)
        jobs.record_set_aside(node.database, config, job, str(error), out.name)
        return
    flush_tree(out)
    outcome = jobs.Outcome(out.name, verdict.grade, verdict.reasons, stopwatch.seconds()["total"])
    if state := jobs.record_result(node.database, config, job, rule, outcome):
        log.info("Verdict %s in %.1f s; now %s.", verdict.grade, outcome.seconds, state, extra={"job": job.id})
    else:
        log.warning("This worker lost its lease, so its result is dropped.", extra={"job": job.id})
        shutil.rmtree(out, ignore_errors=True)


def _rule(node: Node, job: Job, paths: list[Path]) -> Rule:
    """The rules may have changed since the images came."""
    rule = node.config.rule_named(job.rule)
    if rule is None:
        headers = [header for _, header in read_headers(paths)]
        rule = node.config.rule_named(route(node.config, job.caller, job.called, headers).rule)
    if rule is None:
        raise InputError(NO_RULE)
    # The files have the last word, as a resend may have corrected them.
    if rule.fetal_only and job.not_fetal and any(cannot_be_pregnant(header) for _, header in read_headers(paths)):
        raise InputError(NOT_FETAL)
    return rule


def _series_of(rule: Rule, paths: list[Path]) -> set[str] | None:
    """The UIDs of the series that the rule chooses, or None for all."""
    if not (rule.series.include or rule.series.exclude):
        return None
    headers = (header for _, header in read_headers(paths))
    if chosen := {str(header.get("SeriesInstanceUID")) for header in headers if not reason_to_leave_out(rule, header)}:
        return chosen
    raise InputError(f"The rule {rule.name} leaves out every series; check its `series` settings.")
