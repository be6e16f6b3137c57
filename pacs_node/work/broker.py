"""The Celery application: on Redis, or on a file that needs no server. A message holds nothing but its task's name."""

from __future__ import annotations

import sqlite3
import ssl
from contextlib import closing
from importlib.util import find_spec

from celery import Celery
from kombu.transport import sqlalchemy as sql_transport

from pacs_node.config import Config
from pacs_node.store.files import DataFolder
from reconstruction.errors import InputError

TASK = "do-due-work"
DELIVERY_QUEUE = "fetal-svr.deliver"
"""Apart from the others, so that a slow PACS never delays a reconstruction."""
START_LIMIT_S = 600
"""Celery allows a child 4 s to start, and a first start compiles the kernels."""
POLL_S = 0.1
REDIS_WAIT_S = 5


def reconstruction_queue(name: str) -> str:
    return f"fetal-svr.reconstruct.{name}"


def celery_app(config: Config) -> Celery:
    app = Celery("fetal-svr", set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,  # the dispatcher repeats itself anyway
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        worker_proc_alive_timeout=START_LIMIT_S,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_lost_wait=1,
    )
    if config.broker:
        if find_spec("redis") is None:
            raise InputError("Redis needs more packages; install fetal-svr[cluster].")
        # A busy worker takes no message that an idle one could.
        app.conf.update(broker_url=config.broker, task_acks_late=True, worker_prefetch_multiplier=1)
        waits = {"socket_connect_timeout": REDIS_WAIT_S, "socket_timeout": REDIS_WAIT_S, "socket_keepalive": True}
        app.conf.broker_transport_options = waits
        if config.broker.startswith("rediss:"):
            app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Celery would verify nothing
    else:
        # This transport hands its options to SQLAlchemy, so its polling interval of one second can only be set here.
        sql_transport.Transport.polling_interval = POLL_S
        app.conf.update(broker_url=f"sqla+sqlite:///{DataFolder(config.data_dir).broker}", worker_prefetch_multiplier=0)
    return app


def forget_old_messages(folder: DataFolder) -> None:
    """Kombu's SQL transport only hides the messages that were taken."""
    with closing(sqlite3.connect(folder.broker)) as connection, connection:
        connection.execute("DELETE FROM kombu_message WHERE NOT visible")
