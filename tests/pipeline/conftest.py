import contextlib

import openpyxl
import polars as pl
import pytest

from tridic.books.starter import load_starter
from tridic.labelling.review import Predictions, Review
from tridic.pipeline.memory.store import LabelStore
from tridic.web.limits import Limits
from tridic.web.reading import About, Asked, Part, predict_upload
from tridic.web.served import Served


@pytest.fixture
def spreadsheet():
    """Open a workbook as a list of rows by header, and save them back in the list's order."""

    @contextlib.contextmanager
    def edit(path):
        workbook = openpyxl.load_workbook(path)
        sheet = workbook.worksheets[0]
        headers, *cells = sheet.iter_rows(values_only=True)
        rows = [dict(zip(headers, row, strict=True)) for row in cells]
        yield rows
        headers = list(dict.fromkeys(name for row in rows for name in row))
        for number, row in enumerate([dict(zip(headers, headers, strict=True)), *rows], 1):
            for column, name in enumerate(headers, 1):
                sheet.cell(number, column).value = row.get(name)
        workbook.save(path)

    return edit


@pytest.fixture
def page(tmp_path):
    """What the server does with a dropped file, without its processes. Each call is a fresh start on one database."""

    def drop(path, classifier=None):
        served, events = Served(classifier or load_starter()), []
        with contextlib.chdir(path.parent):
            predict_upload(served, path.with_name("no corrections"), path.name, Asked(), Limits(), events.append)
        parts = [event for event in events if isinstance(event, Part)]
        about = next(event for event in events if isinstance(event, About))
        found = Predictions(*map(pl.concat, zip(*parts, strict=True)), *about)
        return Review(served.for_file(path.name), found, LabelStore(tmp_path / "corrections.sqlite"))

    return drop
