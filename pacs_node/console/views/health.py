"""How the node is, for people and for monitors. Nothing here holds a patient's details."""

from __future__ import annotations

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest
from starlette.responses import JSONResponse, Response

from pacs_node.console.visit import Call, Visit
from pacs_node.status import node_status
from reconstruction import __version__


def show(visit: Visit) -> Response:
    return visit.page("status.html", status=node_status(visit.node), config=visit.node.config)


def healthz(call: Call) -> Response:
    status = node_status(call.node)
    return JSONResponse({"healthy": status.healthy, "problems": status.problems}, 200 if status.healthy else 503)


def metrics(call: Call) -> Response:
    status, registry = node_status(call.node), CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="fetal_svr", registry=registry)

    gauge("info", "The version of the software.", "version").labels(__version__).set(1)
    gauge("healthy", "1 if /healthz answers 200.").set(status.healthy)
    gauge("warnings", "Warnings on the status page.").set(len(status.warnings))
    gauge("identity_alerts", "Exams whose patient's identity is in doubt.").set(status.alerts)
    gauge("free_bytes", "Free space in the data folder.").set(status.free_bytes)
    gauge("oldest_queued_seconds", "The longest wait for a worker.").set(status.oldest_queued_s)
    gauge("oldest_undelivered_seconds", "The longest wait for a destination.").set(status.oldest_undelivered_s)
    jobs = gauge("jobs", "Jobs in each state.", "state")
    for state, count in status.jobs.items():
        jobs.labels(state).set(count)
    undelivered = gauge("undelivered", "Deliveries that a destination does not have yet.", "destination")
    for name, count in status.undelivered.items():
        undelivered.labels(name).set(count)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
