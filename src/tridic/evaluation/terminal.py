"""Results as the command line prints them."""

from collections.abc import Iterable, Sequence
from typing import Any

from tridic.evaluation import wording

_CLASSES_SHOWN = 100
_CONFUSIONS_SHOWN = 5
_WIDEST_CELL = 60


def evaluation_text(result: dict[str, dict[str, Any]]) -> str:
    return "\n\n".join(_label_text(label, scores) for label, scores in result.items())


def _label_text(label: str, scores: dict[str, Any]) -> str:
    grouping = f", allowing for {scores['grouped_by']}" if scores["grouped_by"] else ""
    classes = [
        [name, *(f"{figures[key]:.1%}" for key in ("precision", "recall", "f1")), f"{figures['rows']:,}"]
        for name, figures in scores["classes"].items()
    ]
    lines = [
        f"{label}: accuracy {scores['accuracy']:.1%} on {wording.count(scores['rows'])} "
        f"(95% interval {wording.interval(scores)}{grouping}), macro F1 {scores['macro_f1']:.1%}",
        *wording.caveats(scores),
        "",
        _table(["class", "precision", "recall", "F1", "rows"], classes[:_CLASSES_SHOWN]),
    ]
    if len(classes) > _CLASSES_SHOWN:
        lines.append(f"  and {len(classes) - _CLASSES_SHOWN:,} more; --json lists all")
    if scores["confusions"]:
        confusions = (
            [pair["truth"], pair["predicted"] or wording.NO_ANSWER, f"{pair['rows']:,}"]
            for pair in scores["confusions"][:_CONFUSIONS_SHOWN]
        )
        lines += ["", "Commonest confusions:", _table(["label", "predicted", "rows"], confusions, names=2)]
    return "\n".join(lines)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """Columns of plain text. The first `names` of them hold words and stand to the left."""
    cells = [[_one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = "<" * names + ">" * len(header)
    return "\n".join("".join(map("  {:{}{}}".format, row, sides, widths)).rstrip() for row in cells)


def _one_line(cell: str) -> str:
    """Users' text with nothing that a terminal would act on."""
    plain = "".join(sign if sign.isprintable() else " " for sign in cell)
    return plain if len(plain) <= _WIDEST_CELL else plain[: _WIDEST_CELL - 1] + "…"
