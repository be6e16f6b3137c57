"""`python -m pacs_node.console CONFIG_FILE`: serves the console until SIGTERM, or until standard input closes."""

from __future__ import annotations

import gc
import logging
import os
import sys
import threading
from pathlib import Path

import uvicorn

from pacs_node.console.config_editor import ConfigEditor
from pacs_node.console.server import prepare
from pacs_node.console.visit import Console
from pacs_node.logs import start_logging
from reconstruction.errors import InputError

log = logging.getLogger("pacs_node.console")

CANNOT_START = 2


def main(path: Path) -> int:
    start_logging()
    os.umask(0o077)
    try:
        server, listening = prepare(Console(ConfigEditor(path)))
    except InputError as error:
        log.error("The console cannot start. %s", error)
        return CANNOT_START
    threading.Thread(target=_stop_with_parent, args=(server,), daemon=True).start()
    gc.freeze()  # a full collection of all that is imported would stall a request now and then
    server.run([listening])
    return 0


def _stop_with_parent(server: uvicorn.Server) -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    server.should_exit = True


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
