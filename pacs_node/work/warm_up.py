"""Loads the networks once, and runs them once, so that the first exam is as fast as the rest."""

from __future__ import annotations

import logging
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sqlalchemy import select

from pacs_node.logs import describe
from pacs_node.node import Node
from pacs_node.store.tables import Job
from reconstruction.errors import InputError
from reconstruction.models import Models, load_models
from reconstruction.pipeline import reconstruct
from reconstruction.simulation.exam import phantom_exam
from reconstruction.simulation.scanner import Protocol

log = logging.getLogger(__name__)

SMALL_PROTOCOL, SMALL_SIZE = Protocol(stacks=3, matrix=64, pixel_mm=1.5, thickness_mm=4, spacing_mm=4), 0.55
"""About the least that goes through every stage."""


@lru_cache(maxsize=1)
def kept_models(device: str, weights: Path | None) -> Models:
    models = load_models(device, weights)
    log.info("The networks are loaded, on %s.", models.device)
    return models


def problem_loading(node: Node) -> str:
    """With a problem this worker takes no jobs, which then wait for it or for another."""
    try:
        kept_models(node.config.device, node.config.weights_dir)
    except Exception as error:
        problem = f"The networks cannot be loaded: {error if isinstance(error, InputError) else describe(error)}"
        log.error("%s", problem)
        return problem
    return ""


def warm_up(node: Node, queues: Collection[str]) -> None:
    """Not while a real exam is on its way, which it could only delay."""
    with node.database.read() as session:
        if session.scalar(select(Job.id).where(Job.due_at.is_not(None), Job.queue.in_(queues)).limit(1)):
            return
    stacks = phantom_exam(0, SMALL_PROTOCOL, size=SMALL_SIZE).stacks
    with suppress(InputError):  # a site's own finder need not know the phantom
        reconstruct(stacks, kept_models(node.config.device, node.config.weights_dir))
    log.info("The worker is warmed up.")
