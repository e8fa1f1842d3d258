"""`convert`: a Hugging Face sequence classifier as a model file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tridic.classifier import Classifier, TrainingFacts
from tridic.errors import InputError, UsageError, require_extra
from tridic.examples import Examples, Sources, optional_sources, read_examples
from tridic.files import PathLike, check_output
from tridic.messages import notify
from tridic.models import create_model
from tridic.models.calibration import Calibration
from tridic.models.label import Label
from tridic.models.neural.runtime import Graph
from tridic.models.neural.transformer import Transformer
from tridic.models.recalibration import plain_tags, recalibrated, truth_matrix
from tridic.tables import ReadOptions, find_column, shard_paths
from tridic.tables.formats import snli
from tridic.tables.roles import Renames, Roles

_SETTINGS = ("max_tokens", "int8")
_FEWEST_ROWS_FOR_INT8, _MOST_ROWS = 200, 3000


def convert(
    name: PathLike,
    output: PathLike | None = None,
    *,
    label: str = "label",
    text: str | None = None,
    pair: Sequence[str] | None = None,
    dev: Sources | None = None,
    settings: Mapping[str, Any] | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> Classifier:
    """Make a model of a Hugging Face sequence classifier, with no training.

    Args:
        name: The classifier's name on the hub, or a folder written by `save_pretrained`.
        output: The model file to write.
        label: The name of the column that it answers.
        text: The column that it reads. By default `text`, or for an inference model `premise` and `hypothesis`.
        pair: The two columns that it reads, in place of `text`.
        dev: Labelled rows to calibrate and score it on. They also tell whether its weights can be stored in int8.
        settings: `max_tokens` and `int8`, as for the kind `transformer`.
        renames: The `dev` table's own names for columns.
        options: The encoding, separator or sheet to read `dev` with.
    """
    if text and pair:
        raise UsageError("convert-text-and-pair", "a classifier reads one text or one pair; give --text or --pair")
    if unknown := [key for key in settings or () if key.replace("-", "_") not in _SETTINGS]:
        raise UsageError(
            "convert-setting", "convert has no setting {key!r}; try {known}", key=unknown[0], known=_SETTINGS
        )
    roles = Roles.of(text, pair=pair)
    own_settings = create_model(f"transformer:{name}", roles, settings).settings
    if output is not None:
        check_output(output, [path for source in optional_sources(dev) for path in shard_paths(source)])
    require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
    from tridic.models.neural.encoders.opening import export_classifier

    graph, reader, config = export_classifier(own_settings)
    classes = tuple(str(config.id2label[place]) for place in range(config.num_labels))
    if len(set(classes)) < len(classes):
        raise InputError(
            "convert-class-twice",
            "{name} has two classes of one name; mend id2label in its config.json",
            name=str(name),
        )
    roles = _complete_roles(roles, label, classes)
    model = Transformer.of_graph(own_settings, roles, graph, reader, {label: len(classes)})
    answer = Label(
        classes=classes, counts=(0,) * len(classes), calibration=Calibration(), held_out_rows=0, held_out_accuracy=None
    )
    if is_tags := config.problem_type == "multi_label_classification":
        tags = plain_tags(len(classes), may_be_empty=True, most_tags=len(classes))
        answer = answer.model_copy(update={"tags": tags, "parts": (Calibration(),)})
    if dev is not None:
        rows = read_examples(
            dev, label, roles, tags=label if is_tags else None, find_tags=False, renames=renames, options=options
        )
        answer = _measure(model, answer, rows)
    facts = TrainingFacts(rows=0, seed=0, has_dev=dev is not None)
    classifier = Classifier(model, roles, {label: answer}, facts, seen=np.empty(0, np.uint64))
    if output is not None:
        classifier.save(output)
    return classifier


def _complete_roles(roles: Roles, label: str, classes: Sequence[str]) -> Roles:
    if not roles.fields:
        roles = Roles.of(pair=snli.PAIRS[0]) if find_column(classes, "entailment") else Roles.of("text")
    if find_column(roles.fields, label) or len(set(roles.fields)) < len(roles.fields):
        raise UsageError("convert-same-column", "give each of --label, --text and --pair a column of its own")
    if not roles.pair:
        return roles
    aliases = dict(zip(roles.pair, snli.other_headers(roles.pair), strict=True))
    if find_column(snli.LABEL_HEADERS, label):
        aliases[label] = snli.LABEL_HEADERS
    return roles.model_copy(update={"aliases": aliases})


def _measure(model: Transformer, label: Label, dev: Examples) -> Label:
    """Choose the precision of the model's weights by the `dev` rows, then calibrate and score it on them."""
    from tridic.models.neural.export import smallest_graph

    (name,) = model.sizes
    truth, known = truth_matrix(dev.labels[name], label)
    rows = np.flatnonzero(known & (dev.fingerprints != 0))
    if not len(rows):
        raise InputError(
            "convert-dev-unknown",
            "no row of --dev has text and one of the model's classes: {classes}",
            classes=label.classes,
        )
    if len(rows) > _MOST_ROWS:
        notify("convert-dev-sampled", "Scoring {most:,} of the {n:,} rows of --dev.", most=_MOST_ROWS, n=len(rows))
        rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
    table, truth, measured = dev.table[rows], truth[rows], []

    def measure(graph: Graph) -> float:
        model.graph = graph
        measured.append(recalibrated(label, model.scores(table)[name], truth))
        return measured[-1].held_out_score or 0.0

    exact_score = measure(model.graph)
    if model.settings.int8 and len(rows) >= _FEWEST_ROWS_FOR_INT8:
        model.graph, model.precision = smallest_graph(model.graph.content, exact_score, measure)
    return measured[0 if model.precision == "fp32" else -1]
