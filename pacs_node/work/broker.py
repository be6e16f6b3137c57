"""The Celery application, on a broker that needs no server."""

from __future__ import annotations

from celery import Celery
from kombu import Queue
from kombu.transport import sqlalchemy as sql_transport

from pacs_node.store.files import DataFolder

RECONSTRUCT, DELIVER = "reconstruct", "deliver"
"""Each names a task and its queue. They are apart so that a slow PACS never delays a reconstruction."""
TIME_LIMIT_S = 900
START_LIMIT_S = 300
"""Celery allows a child 4 s to start, and a first start compiles the kernels."""
POLL_S = 0.1


def celery_app(folder: DataFolder) -> Celery:
    # This transport hands its options to SQLAlchemy, so its polling interval of one second can only be set here.
    sql_transport.Transport.polling_interval = POLL_S
    app = Celery("fetal-svr", broker=f"sqla+sqlite:///{folder.broker}", set_as_current=False)
    app.conf.update(
        task_queues=[Queue(name, routing_key=name) for name in (RECONSTRUCT, DELIVER)],
        task_ignore_result=True,
        task_time_limit=TIME_LIMIT_S,
        worker_proc_alive_timeout=START_LIMIT_S,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
    )
    return app
