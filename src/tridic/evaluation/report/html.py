"""Reports: one HTML file each, with no script and nothing to fetch. Jinja escapes whatever came from a user."""

import os
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tridic import __version__
from tridic.evaluation.diagnosis import Diagnosis
from tridic.evaluation.report import wording
from tridic.evaluation.report.details import describe
from tridic.files import PathLike, atomic_path
from tridic.messages import Message


def write_evaluation(
    path: PathLike, result: dict[str, Any], diagnoses: Mapping[str, Diagnosis], data: str | Message, model: str | None
) -> None:
    details = {label: describe(found) for label, found in diagnoses.items()}
    _write(path, "evaluation.html", result=result, details=details, data=str(data), model=model)


def write_comparison(path: PathLike, result: dict[str, Any], best: Diagnosis, data: str | Message) -> None:
    _write(path, "comparison.html", result=result, details=describe(best), data=str(data))


def write_matrix(path: PathLike, result: dict[str, Any], diagnoses: Mapping[tuple[str, str], Diagnosis]) -> None:
    _write(path, "matrix.html", result=result, details={key: describe(found) for key, found in diagnoses.items()})


def _write(path: PathLike, template: str, **values: Any) -> None:
    pages = Environment(
        loader=PackageLoader("tridic.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {"wording": wording, "version": __version__}
    pages.filters |= {"percent": "{:.1%}".format, "number": "{:,.0f}".format, "file_name": os.path.basename}
    pages.tests["lifted"] = wording.is_lifted
    page = pages.get_template(template).render(values)
    with atomic_path(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
