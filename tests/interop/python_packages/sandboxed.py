"""What a component does in its own way."""

import locale
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path


def read(path):
    return Path(path).read_text()


def write(path, text):
    return Path(path).write_text(text)


def move(source, target):
    return shutil.move(source, target)


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def fill(mebibytes):
    try:
        with open("/tmp/large", "wb") as file:
            file.writelines(bytes(1 << 20) for _ in range(mebibytes))
        return os.path.getsize("/tmp/large") >> 20
    finally:
        os.remove("/tmp/large")


def set_zone(name):
    os.environ["TZ"] = name
    time.tzset()
    return time.strftime("%z")


def set_locale(name):
    locale.setlocale(locale.LC_ALL, name)
    return locale.format_string("%.1f", 1234.5, grouping=True)
