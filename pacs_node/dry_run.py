"""What the rules would do with an exam, from its headers. Whether it shows a fetal brain is not known until it runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from dicom_io.frame import UnusableFileError, read_header
from dicom_io.patient import cannot_be_pregnant, exam_key
from dicom_io.sequence import is_own_output, reason_to_skip
from pacs_node.config import Config, Rule
from pacs_node.node import Node
from pacs_node.rules import NO_RULE, NOT_FETAL, first_rule, matching_rules, reason_to_leave_out
from pacs_node.store.audit import plain
from pacs_node.store.tables import Job
from pacs_node.worklist import source_paths


@dataclass(frozen=True)
class SeriesChoice:
    number: str
    description: str
    images: int
    reason: str | None
    """Why it is not used."""


@dataclass(frozen=True)
class Routing:
    rule: str | None
    send_to: tuple[str, ...]
    reason: str
    """Why nothing would be sent."""
    series: tuple[SeriesChoice, ...]


def on_job(node: Node, draft: Config, job: Job) -> Routing:
    if not (headers := [header for _, header in read_headers(source_paths(node, job))]):
        return Routing(None, (), "Its files were removed by age.", ())
    return route(draft, job.caller, job.called, headers)


def on_files(config: Config, paths: Sequence[Path], caller: str, called: str) -> list[Routing]:
    """One for each exam among the files."""
    exams = defaultdict(list)
    for _, header in read_headers(paths):
        if header.get("StudyInstanceUID") and not is_own_output(header):
            exams[exam_key(header)].append(header)
    return [route(config, caller, called, headers) for headers in exams.values()]


def read_headers(paths: Iterable[Path]) -> Iterator[tuple[Path, Dataset]]:
    for path in paths:
        with suppress(UnusableFileError):
            yield path, read_header(path)


def route(config: Config, caller: str, called: str, headers: Sequence[Dataset]) -> Routing:
    rules = config.rules
    rule = first_rule(rules, {name for header in headers for name in matching_rules(rules, caller, called, header)})
    by_series = defaultdict(list)
    for header in headers:
        by_series[str(header.get("SeriesInstanceUID"))].append(header)
    choices = (_choice(rule, images) for images in by_series.values())
    series = tuple(sorted(choices, key=lambda choice: (len(choice.number), choice.number)))
    if caller not in config.listener.titles:
        return Routing(None, (), f"{caller} is not under listener.callers, so it would be rejected.", series)
    if rule is None:
        return Routing(None, (), NO_RULE, series)
    if rule.fetal_only and any(map(cannot_be_pregnant, headers)):
        return Routing(rule.name, (), NOT_FETAL, series)
    if all(choice.reason for choice in series):
        return Routing(rule.name, (), "No series can be used.", series)
    return Routing(rule.name, rule.send_to, "", series)


def _choice(rule: Rule | None, images: Sequence[Dataset]) -> SeriesChoice:
    reasons = [reason_to_skip(image) or (reason_to_leave_out(rule, image) if rule else None) for image in images]
    number, description = (plain(images[0].get(keyword) or "", 64) for keyword in ("SeriesNumber", "SeriesDescription"))
    return SeriesChoice(number, description, len(images), reasons[0] if all(reasons) else None)
