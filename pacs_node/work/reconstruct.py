"""The reconstruction task."""

from __future__ import annotations

import logging
import shutil
from functools import cache

from dicom_io.exam import read_exam
from dicom_io.patient import cannot_be_pregnant
from pacs_node.config import Config
from pacs_node.logs import describe
from pacs_node.processing import process_exam
from pacs_node.store import jobs, leases
from pacs_node.store.database import Database
from pacs_node.store.files import DataFolder, flush_tree
from pacs_node.store.tables import Job
from reconstruction.errors import InputError
from reconstruction.models import load_models
from reconstruction.stopwatch import Stopwatch

log = logging.getLogger(__name__)

_kept_models = cache(load_models)


def warm_up(config: Config) -> None:
    """If this fails, each job tries again and carries the reason."""
    try:
        log.info("The networks are loaded, on %s.", _kept_models(config.device).device)
    except Exception as error:
        log.error("The networks cannot be loaded: %s", error)


def reconstruct_next(config: Config, database: Database) -> None:
    """Safe to run twice: it does nothing unless a job is due."""
    if (job := jobs.claim(database)) is None:
        return
    try:
        with leases.renewing(database, job):
            _run(job, config, database)
    except InputError as error:
        log.warning("Job %d is set aside. %s", job.id, error)
        jobs.record_set_aside(database, job, str(error))
    except Exception as error:  # costs one attempt
        log.error("Job %d, attempt %d: %s", job.id, job.attempts, describe(error))
        jobs.record_error(database, job, f"The reconstruction stopped: {describe(error)}.")


def _run(job: Job, config: Config, database: Database) -> None:
    models = _kept_models(config.device)
    folder, stopwatch, name = DataFolder(config.data_dir), Stopwatch(), f"{job.id}-{job.lease}"
    if (rule := config.rule_named(job.rule)) is None:
        raise InputError("No rule matches the exam. Add one, and use `fetal-svr retry --rule`.")
    with stopwatch.stage("read"):
        exam = read_exam([folder.instance(job.exam, digest) for digest in sorted(jobs.digests(database, job))])
    if any(map(cannot_be_pregnant, exam.headers.values())):
        raise InputError("The patient is male or a young child, so this is not a fetal exam.")
    for unfinished in folder.result(name).parent.glob(f"{job.id}-*"):  # left by an attempt that was killed
        shutil.rmtree(unfinished)
    try:
        result = process_exam(
            exam, models, rule.reconstruction, folder.result(name), stopwatch, rule.planes, job.version
        )
        flush_tree(folder.result(name))
    except BaseException:
        shutil.rmtree(folder.result(name), ignore_errors=True)
        raise
    jobs.record_result(database, job, name, result.verdict, rule.send_to)
    outcome = "" if result.verdict.grade == "pass" else f" It is held. {' '.join(result.verdict.reasons)}"
    log.info("Job %d: %s, in %.1f s.%s", job.id, result.verdict.grade, stopwatch.seconds()["total"], outcome)
