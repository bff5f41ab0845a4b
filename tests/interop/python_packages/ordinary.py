"""Ordinary Python. Each function must answer in a component as it does natively."""

import io
import os
import shutil
import tempfile
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

HERE = Path(__file__).parent


def failures(*attempts):
    names = []
    for attempt in attempts:
        try:
            names.append(repr(attempt()))
        except (OSError, ValueError, LookupError) as error:
            names.append(type(error).__name__)
    return names


def standard_library():
    import fractions
    import mimetypes
    from xml.dom.minidom import parseString

    texts = ["東京".encode(it).hex() for it in ("shift_jis", "gb18030", "euc_kr", "utf_32_be")]
    types = [mimetypes.guess_type(it) for it in ("a.pdf", "a.tar.gz", "a.no-such-type")]
    return [texts, types, str(fractions.Fraction(6, 8)), parseString("<a b='c'/>").toxml()]


def own_data():
    import importlib.resources
    import pkgutil

    with open("data/greeting.txt", encoding="utf-8") as file:
        relative = file.read()
    return [
        relative,
        (HERE / "data/greeting.txt").read_text(),
        Path("data/../data/greeting.txt").resolve().stat().st_size,
        importlib.resources.files("lib").joinpath("units.json").read_text(),
        pkgutil.get_data("lib", "units.json").decode(),
        sorted(map(str, Path("data").glob("*"))),
    ]


def metadata():
    from importlib.metadata import entry_points, version

    (tables,) = entry_points(group="markdown.extensions", name="tables")
    return [version("Jinja2"), tables.load().__name__]


def temporary_files():
    with tempfile.NamedTemporaryFile("w+", suffix=".txt") as named, tempfile.TemporaryFile() as unnamed:
        named.write("é\nb\n")
        named.flush()
        unnamed.seek(3)
        unnamed.write(b"abc")
        unnamed.truncate(5)
        unnamed.seek(0)
        seen = [Path(named.name).read_text(), os.fstat(named.fileno()).st_size, unnamed.read().hex()]
    number, path = tempfile.mkstemp()
    with os.fdopen(number, "w") as file:
        file.write("one")
    with open(path, "a+") as file, io.FileIO(path) as raw:
        os.remove(path)
        file.write(" two")
        file.seek(0)
        seen += [file.read(), raw.read().decode(), isinstance(file.buffer.raw, io.FileIO)]
    seen += [Path(os.devnull).write_text("abc"), Path(os.devnull).read_text()]
    return [*seen, os.path.exists(named.name), os.path.exists(path)]


def temporary_folders():
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        shutil.copytree(HERE / "data", top / "a/b")
        (top / "a/b/greeting.txt").rename(top / "a/moved.txt")
        (top / "a/b/letter.html").write_text("changed")
        (top / "a/empty").touch()
        os.utime(top / "a/empty", (1e9, 1e9))
        shutil.move(shutil.copy2(top / "a/empty", top / "copy"), top / "a/b")
        for kind in ("zip", "gztar"):
            shutil.unpack_archive(shutil.make_archive(f"{name}/all", kind, top / "a"), top / kind)
        tree = sorted(str(it.relative_to(top)) for it in top.rglob("*"))
        before = os.getcwd()
        os.chdir(top / "zip")
        walked = sorted([folder, sorted(files)] for folder, _, files in os.walk("."))
        os.chdir(before)
        seen = [tree, walked, (top / "gztar/b/letter.html").read_text(), (top / "a/b/copy").stat().st_mtime]
    return [*seen, top.exists()]


def file_errors():
    with tempfile.TemporaryDirectory() as name:
        top, file = Path(name), Path(name, "file")
        file.write_text("a")
        return failures(
            (top / "absent").read_text,
            (top / "absent/file").touch,
            (file / "inner").read_text,
            top.read_text,
            top.rmdir,
            top.mkdir,
            file.mkdir,
            lambda: os.listdir(file),
            lambda: file.open("x"),
            lambda: file.open("rw"),
            lambda: file.open().write("b"),
            lambda: file.open("ab").read(),
            lambda: os.replace(file, top / "absent/file"),
            lambda: os.path.exists(""),
        )


def database():
    import sqlite3

    with tempfile.TemporaryDirectory() as name:
        first, copy = Path(name, "a.db"), Path(name, "b.db")
        with closing(sqlite3.connect(first)) as writer, closing(sqlite3.connect(first)) as reader:
            seen = [first.exists()]
            writer.execute("PRAGMA journal_mode = WAL")
            writer.execute("CREATE TABLE t (n)")
            writer.execute("INSERT INTO t VALUES (1)")
            writer.commit()
            writer.execute("VACUUM")
            seen += reader.execute("SELECT n FROM t").fetchall()
            writer.execute("INSERT INTO t VALUES (2)")
        shutil.copy(first, copy)
        with closing(sqlite3.connect(f"file:{copy}?mode=ro", uri=True)) as reader:
            return [*seen, reader.execute("SELECT n FROM t").fetchall(), copy.read_bytes()[:15].decode()]


def time_zones():
    from zoneinfo import ZoneInfo, available_timezones

    import pytz
    from dateutil.tz import gettz

    moments = [datetime(2024, month, 1, 12, tzinfo=timezone.utc) for month in (1, 7)]
    zones = [find(name) for find in (ZoneInfo, gettz, pytz.timezone) for name in ("Asia/Tokyo", "US/Eastern")]
    times = [it.astimezone(zone).strftime("%H:%M %z %Z") for zone in zones for it in moments]
    return [times, "Europe/Kyiv" in available_timezones(), failures(lambda: ZoneInfo("Mars/Olympus"))]


def pdf():
    from pypdf import PdfReader, PdfWriter

    writer = PdfWriter()
    writer.add_blank_page(200, 100)
    writer.add_metadata({"/Title": "Grüße"})
    writer.encrypt("word", algorithm="RC4-128")
    with tempfile.TemporaryDirectory() as name:
        writer.write(f"{name}/a.pdf")
        reader = PdfReader(f"{name}/a.pdf", password="word")
        return [reader.metadata.title, float(reader.pages[0].mediabox.width), reader.pages[0].extract_text()]


def spreadsheet():
    from openpyxl import Workbook, load_workbook

    book, saved = Workbook(), io.BytesIO()
    book.active.append(["é", 1.5, datetime.fromisoformat("2024-05-03T10:00")])
    book.save(saved)
    return repr(list(load_workbook(saved).active.values))


def pages():
    import markdown
    import yaml
    from bs4 import BeautifulSoup
    from jinja2 import Environment, FileSystemLoader

    html = markdown.markdown("# Title\n\na|b\n-|-\n1|2", extensions=["tables", "toc", "extra"])
    letter = Environment(loader=FileSystemLoader(HERE / "data"), autoescape=True).get_template("letter.html")
    cells = [it.text for it in BeautifulSoup(html, "html.parser").select("tr > td")]
    return [html, cells, letter.render(name="<Ada>"), yaml.safe_load("a: [1, yes]")]


def model():
    from pydantic import BaseModel, Field, ValidationError

    class Order(BaseModel):
        count: int = Field(ge=1)
        placed: datetime

    try:
        Order(count=0, placed="soon")
    except ValidationError as error:
        return [
            repr(Order(count="3", placed="2024-05-03T10:00:00").placed),
            [it["msg"] for it in error.errors()],
        ]
