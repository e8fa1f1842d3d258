"""Results as the command line prints them."""

import json
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from tridic.evaluation.report import wording

_CLASSES_SHOWN = 100
_CONFUSIONS_SHOWN = 5
_DIFFERENCES_SHOWN = 20
_WIDEST_CELL = 60


def evaluation_text(result: dict[str, dict[str, Any]]) -> str:
    return "\n\n".join(_label_text(label, scores) for label, scores in result.items())


def comparison_text(result: dict[str, Any]) -> str:
    candidates = [
        [
            name,
            *(f"{figures[key]:.1%}" for key in ("mean", "std", "macro_f1")),
            f"{figures['train_seconds'] or 0:.2f} s",
            f"{figures['rows_per_second'] or 0:,.0f}",
            wording.size(figures["model_bytes"]),
        ]
        for name, figures in sorted(result["candidates"].items(), key=lambda item: -item[1]["mean"])
    ]
    header = ["candidate", wording.METRICS[result["metric"]], "spread", "macro F1", "training", "rows/s", "size"]
    design = f"{result['label']}: {wording.count(result['rows'])}, {result['folds']} folds x {result['repeats']}"
    blocks = [wording.comparison_verdict(result), f"{design}\n{_table(header, candidates)}"]
    return "\n\n".join([*blocks, *_pair_table(result["pairs"], {"p_plain": "plain p"})])


def matrix_text(result: dict[str, dict[str, Any]]) -> str:
    blocks = []
    for label, tests in result.items():
        models = dict.fromkeys(model for found in tests.values() for model in found["models"])
        rows = [[model, *(_main_score(found["models"].get(model)) for found in tests.values())] for model in models]
        metric = wording.set_metric(next(iter(tests.values())))
        blocks.append(f"{label}: {wording.METRICS[metric]}\n{_table(['model', *tests], rows)}")
        for test, found in tests.items():
            overlap = [wording.overlap(found["overlap"])] if found["overlap"] else []
            blocks.append("\n".join([f"{test}: {wording.set_verdict(found)}", *wording.set_caveats(found), *overlap]))
            blocks += _pair_table(
                found["pairs"], {"p_mcnemar": "McNemar p"} if metric == "accuracy" else {"p_plain": "plain p"}
            )
    return "\n\n".join(blocks)


def agreement_text(result: dict[str, dict[str, Any]]) -> str:
    return "\n\n".join(_agreement_text(label, figures) for label, figures in result.items())


def tuning_text(result: dict[str, Any]) -> str:
    metric = wording.METRICS[result["metric"]]
    if not result["settings"]:
        return f"No setting clearly beat the defaults (held-out {metric} {result['accuracy']:.1%}), so they are kept."
    values = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in result["settings"].items()
    }
    return (
        f"Held-out {metric} rose from {result['default_accuracy']:.1%} to {result['accuracy']:.1%} with\n"
        f"  {' '.join('--set ' + shlex.quote(f'{key}={value}') for key, value in values.items())}\n"
        "The winner of a search scores a little too well on the rows that chose it; evaluate it on others."
    )


def _main_score(scores: dict[str, Any] | None) -> str:
    return "-" if scores is None else f"{wording.main_score(scores):.1%}"


def _pair_table(pairs: Sequence[dict[str, Any]], first_test: dict[str, str]) -> list[str]:
    tests = first_test | {"p_corrected": "corrected p", "p_holm": "Holm p"}
    rows = [
        [
            pair["a"],
            pair["b"],
            f"{100 * pair['difference']:.2f}",
            *(wording.p_value(pair[key]) for key in tests),
            "yes" if pair["significant"] else "no",
        ]
        for pair in map(wording.oriented, pairs)
    ]
    return [_table(["ahead", "behind", "points", *tests.values(), "significant"], rows, names=2)] if rows else []


def _agreement_text(label: str, figures: dict[str, Any]) -> str:
    kappa = "undefined, as there is only one class"
    if figures["kappa"] is not None:
        kappa = "{:.3f} (95% interval {:.3f} to {:.3f})".format(figures["kappa"], *figures["kappa_interval"])
    lines = [
        f"{label}: agreement {figures['agreement']:.1%} on {wording.count(figures['rows'])}, Cohen's kappa {kappa}"
    ]
    left_out = {"only_in_a": "labelled only in A", "only_in_b": "labelled only in B", "rows_without_key": "with no key"}
    lines += [f"Left out: {wording.count(figures[key])} {note}." for key, note in left_out.items() if figures[key]]
    if (model := figures["model"]) and model["errors"]:
        lines.append(
            f"The model differs from A on {wording.count(model['errors'])}. B too differs from A on "
            f"{model['errors_where_b_differs'] / model['errors']:.1%} of those "
            f"(against {1 - figures['agreement']:.1%} of all rows), "
            f"and gives the model's answer on {model['errors_where_b_sides_with_model'] / model['errors']:.1%}."
        )
    elif model:
        lines.append("The model agrees with A on every row.")
    if differences := figures["differences"]:
        shown = [[row["key"], row["a"], row["b"]] for row in differences[:_DIFFERENCES_SHOWN]]
        lines += ["", _table(["key", "A", "B"], shown, names=3)]
    if len(differences) > _DIFFERENCES_SHOWN:
        lines.append(f"  and {len(differences) - _DIFFERENCES_SHOWN:,} more; -o FILE writes all")
    return "\n".join(lines)


def _label_text(label: str, scores: dict[str, Any]) -> str:
    metric = wording.metric(scores)
    grouping = f", allowing for {scores['grouped_by']}" if scores["grouped_by"] else ""
    classes = [
        [
            name,
            *(f"{figures[key]:.1%}" if figures["rows"] else "-" for key in ("precision", "recall", "f1")),
            f"{figures['rows']:,}",
        ]
        for name, figures in scores["classes"].items()
    ]
    lines = [
        f"{label}: {wording.METRICS[metric]} {scores[metric]:.1%} on {wording.count(scores['rows'])} "
        f"(95% interval {wording.interval(scores)}{grouping}), macro F1 {scores['macro_f1']:.1%}",
        *([wording.tag_figures(scores)] if metric == "micro_f1" else []),
        *wording.caveats(scores),
    ]
    if depths := scores.get("depths"):
        figures = (
            [str(each["depth"]), *(f"{each[key]:.1%}" for key in (metric, "weighted_f1", "macro_f1"))]
            for each in depths
        )
        lines += ["", _table(["depth", wording.METRICS[metric], "weighted F1", "macro F1"], figures)]
    lines += ["", _table(["class", "precision", "recall", "F1", "rows"], classes[:_CLASSES_SHOWN])]
    if len(classes) > _CLASSES_SHOWN:
        lines.append(f"  and {len(classes) - _CLASSES_SHOWN:,} more; --json lists all")
    if scores["confusions"]:
        confusions = (
            [pair["truth"], pair["predicted"] or wording.NO_ANSWER, f"{pair['rows']:,}"]
            for pair in scores["confusions"][:_CONFUSIONS_SHOWN]
        )
        header = ["label", "predicted", "rows"] if metric == "accuracy" else ["missed", "given instead", "rows"]
        lines += ["", "Commonest confusions:", _table(header, confusions, names=2)]
    return "\n".join(lines)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """Columns of plain text. The first `names` of them hold words and stand to the left."""
    cells = [[_one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = "<" * names + ">" * len(header)
    return "\n".join("".join(map("  {:{}{}}".format, row, sides, widths)).rstrip() for row in cells)


def _one_line(cell: str) -> str:
    """Users' text with nothing that a terminal would act on. A long cell keeps its end, where paths differ."""
    plain = "".join(sign if sign.isprintable() else " " for sign in cell)
    return plain if len(plain) <= _WIDEST_CELL else f"{plain[: _WIDEST_CELL // 3]}…{plain[-2 * _WIDEST_CELL // 3 :]}"
