"""`fetal-svr user`: the console's users."""

from __future__ import annotations

import getpass
import os
import sys
from argparse import Namespace

from pacs_node.commands.opening import acting_user
from pacs_node.config_file import load_config
from pacs_node.console import users
from pacs_node.node import open_node
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    if options.action != "list" and not options.name:
        raise InputError(f"Name the user: fetal-svr user {options.action} NAME --config FILE")
    os.umask(0o077)  # the job table may not exist yet
    database, actor = open_node(load_config(options.config)).database, acting_user()
    if options.action == "add":
        users.add(database, actor, options.name, options.role, _new_password())
        print(f"{options.name} can now log in as {options.role}.")
    elif options.action == "password":
        users.set_password(database, actor, options.name, _new_password())
        print(f"{options.name} has a new password, and is logged out everywhere.")
    elif options.action == "remove":
        users.remove(database, actor, options.name)
        print(f"{options.name} is removed, and logged out everywhere.")
    else:
        listed = "\n".join(f"{user.name:<24} {user.role}" for user in users.everyone(database))
        print(listed or "There is no user yet; `fetal-svr user add NAME --role administrator` makes one.")
    return 0


def _new_password() -> str:
    """Never an argument, which other users of the host could read."""
    if not sys.stdin.isatty():
        return sys.stdin.readline(2 * users.LONGEST_PASSWORD).rstrip("\r\n")
    password = getpass.getpass("New password: ")
    if getpass.getpass("The same again: ") != password:
        raise InputError("The two passwords differ, so nothing was changed.")
    return password
