"""From an encoder's name to its network and its reader."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.messages import notify
from tridic.models.neural.encoders import EncoderSettings
from tridic.models.neural.encoders.network import (
    ClassifierNetwork,
    EncoderNetwork,
    load_classifier,
    load_encoder,
    most_positions,
)
from tridic.models.neural.encoders.reader import Reader
from tridic.models.neural.encoders.usage import find_prompt, pools_first_token
from tridic.models.neural.export import export
from tridic.models.neural.runtime import Graph, run
from tridic.models.neural.training.hardware import Hardware
from tridic.models.neural.training.loop import outputs
from tridic.tables.roles import Roles

_KNOWN_TO_EXPORT = {"bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta"}


def open_encoder(
    settings: EncoderSettings,
    table: pl.DataFrame,
    roles: Roles,
    hardware: Hardware,
    classes: int = 0,
    prompt: str | None = None,
) -> tuple[EncoderNetwork, Reader]:
    """With `classes`, a network to fine-tune; without, one for sentence vectors, with its own `prompt` by default."""
    model, tokenizer = load_encoder(settings.encoder, hardware)
    reader = _reader(model, tokenizer, settings.max_tokens).adapted(table, roles)
    if not classes:
        if prompt is None and (prompt := find_prompt(model.name_or_path)):
            notify(
                "encoder-prompt",
                "{encoder} asks for {prompt!r} before each text, so that is added.",
                encoder=settings.encoder,
                prompt=prompt,
            )
        reader = replace(reader, first_token_only=pools_first_token(model.name_or_path), prompt=prompt or "")
    network = EncoderNetwork(model, hardware, classes, reader.mark_count if classes and roles.speaker else 0)
    if model.config.model_type not in _KNOWN_TO_EXPORT:  # Find out before training, not after it.
        _checked_export(network, reader, settings.encoder)
        network.to(hardware.device)
    return network, reader


def export_classifier(settings: EncoderSettings) -> tuple[Graph, Reader, Any]:
    """A trained sequence classifier's graph in fp32, its reader and its configuration."""
    model, tokenizer = load_classifier(settings.encoder)
    reader = _reader(model, tokenizer, settings.max_tokens)
    return _checked_export(ClassifierNetwork(model), reader, settings.encoder), reader, model.config


def export_encoder(network: EncoderNetwork | ClassifierNetwork, reader: Reader) -> bytes:
    # Two rows of unequal length, so that the trace takes the path that masks padding.
    example = reader.rows([pl.Series(["a a a a", "a"])])
    if network.marks is not None:
        example.marks = np.ones_like(example.ids)
    return export(network.for_export(), example.load(example.plan(np.ones(2, np.bool_))[0]))


def _reader(model: Any, tokenizer: Any, max_tokens: int) -> Reader:
    return Reader(
        tokenizer.backend_tokenizer.to_str(), tokenizer.pad_token_id or 0, most_positions(model, tokenizer), max_tokens
    )


def _checked_export(network: EncoderNetwork | ClassifierNetwork, reader: Reader, name: str) -> Graph:
    """The graph, if it gives what the network does on rows of other lengths than those that were traced."""
    other, all_rows = reader.rows([pl.Series(["a", "a a a a a a", "a a"])]), np.ones(3, np.bool_)
    other.marks = np.ones_like(other.ids)
    refusal = InputError(
        "encoder-not-exportable",
        "{name} cannot be exported to ONNX; choose another encoder, such as one of BERT's family",
        name=name,
    )
    try:
        graph = Graph(export_encoder(network, reader))
        exported = run(graph, other, all_rows)
    except Exception as failure:
        raise refusal from failure
    if not np.allclose(exported, outputs(network, other, all_rows, Hardware("cpu", "fp32")), atol=1e-2):
        raise refusal
    return graph
