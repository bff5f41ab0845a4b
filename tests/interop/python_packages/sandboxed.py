"""What a component does in its own way."""

import errno
import locale
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path


def read(path):
    return Path(path).read_text()


def write(path, text):
    return Path(path).write_text(text)


def move_through_temporary(source, target):
    shutil.move(shutil.move(source, "/tmp"), target)


def query(path, sql, parameters=()):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql, parameters).fetchall()


def fill(sizes):
    """Writes and deletes a file of each size in MiB."""
    outcomes = []
    for size in sizes:
        try:
            with tempfile.TemporaryFile() as file:
                file.writelines(bytes(1 << 20) for _ in range(size))
                outcomes.append(file.tell() >> 20)
        except OSError as error:
            outcomes.append(errno.errorcode[error.errno])
    return outcomes


def set_zone(name):
    os.environ["TZ"] = name
    time.tzset()
    return time.strftime("%z")


def set_locale(name):
    locale.setlocale(locale.LC_ALL, name)
    return locale.format_string("%.1f", 1234.5, grouping=True)
