"""From an encoder's name to its network and its reader."""

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.models.neural.encoders import EncoderSettings
from tridic.models.neural.encoders.network import EncoderNetwork, load_encoder, most_positions, pools_first_token
from tridic.models.neural.encoders.reader import Reader
from tridic.models.neural.export import export
from tridic.models.neural.runtime import Graph, run
from tridic.models.neural.training.hardware import Hardware
from tridic.models.neural.training.loop import outputs
from tridic.tables.roles import Roles

_KNOWN_TO_EXPORT = {"bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta"}


def open_encoder(
    settings: EncoderSettings, table: pl.DataFrame, roles: Roles, hardware: Hardware, classes: int = 0
) -> tuple[EncoderNetwork, Reader]:
    """With `classes`, a network to fine-tune; without, one that gives sentence vectors."""
    model, tokenizer = load_encoder(settings.encoder, hardware)
    reader = Reader(
        tokenizer.backend_tokenizer.to_str(),
        padding=tokenizer.pad_token_id or 0,
        positions=most_positions(model, tokenizer),
        max_tokens=settings.max_tokens,
        first_token_only=not classes and pools_first_token(settings.encoder),
    ).adapted(table, roles)
    network = EncoderNetwork(model, hardware, classes, reader.mark_count if classes and roles.speaker else 0)
    if model.config.model_type not in _KNOWN_TO_EXPORT:
        _check_export(network, reader, settings.encoder)
        network.to(hardware.device)
    return network, reader


def export_encoder(network: EncoderNetwork, reader: Reader) -> bytes:
    # Two rows of unequal length, so that the trace takes the path that masks padding.
    example = reader.rows([pl.Series(["a a a a", "a"])])
    if network.marks is not None:
        example.marks = np.ones_like(example.ids)
    return export(network.for_export(), example.load(example.plan(np.ones(2, np.bool_))[0]))


def _check_export(network: EncoderNetwork, reader: Reader, name: str) -> None:
    """Find out before training, not after it, that a rare architecture does not survive export."""
    other, everyone = reader.rows([pl.Series(["a", "a a a a a a", "a a"])]), np.ones(3, np.bool_)
    other.marks = np.ones_like(other.ids)
    refusal = InputError(
        "encoder-not-exportable",
        "{name} cannot be exported to ONNX; choose another encoder, such as one of BERT's family",
        name=name,
    )
    try:
        exported = run(Graph(export_encoder(network, reader)), other, everyone)
    except Exception as failure:
        raise refusal from failure
    if not np.allclose(exported, outputs(network, other, everyone, Hardware("cpu", bf16=False)), atol=1e-2):
        raise refusal
