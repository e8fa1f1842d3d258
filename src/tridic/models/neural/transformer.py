"""`transformer`: fine-tunes a Hugging Face encoder on texts, several fields, pairs or turns in context."""

import math
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from pydantic import Field

from tridic.messages import notify
from tridic.models.base import Scores, State, Task
from tridic.models.neural.encoders import EncoderSettings
from tridic.models.neural.encoders.passages import PIECE_TOKENS, Passages
from tridic.models.neural.encoders.reader import Reader
from tridic.models.neural.holdout import Holdout, holdouts
from tridic.models.neural.model import NeuralModel
from tridic.models.neural.runtime import Graph, run
from tridic.tables.roles import Roles

if TYPE_CHECKING:
    from tridic.models.neural.encoders.network import EncoderNetwork
    from tridic.models.neural.training.hardware import Hardware
    from tridic.models.neural.training.loop import Training


_ENOUGH_STEPS = 600
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 10
_BYTES_PER_WEIGHT, _BYTES_PER_STATE = 18, 50  # Weights come with gradients and moments; states are kept for each layer.


class TransformerSettings(EncoderSettings):
    epochs: int | None = Field(None, ge=1, le=1000, description="Default: 3, and up to 10 for a small table.")
    learning_rate: float | None = Field(None, gt=0, description="Default: by the encoder's width, 1e-4 to 2.5e-5.")
    batch_size: int = Field(32, ge=1, le=4096, description="Rows to a step.")
    frozen: float = Field(0, ge=0, lt=1, description="The share of the layers, from the lowest, that is not trained.")
    minutes: float | None = Field(None, gt=0, description="Shorten the schedule, so that it ends in this time.")


class Transformer(NeuralModel[TransformerSettings]):
    kind = "transformer"
    settings_type = TransformerSettings

    _reader: Reader

    @classmethod
    def of_graph(
        cls, settings: TransformerSettings, roles: Roles, graph: Graph, reader: Reader, sizes: dict[str, int]
    ) -> Self:
        """One that was trained elsewhere, from its graph in fp32."""
        model = cls(settings, roles)
        model.graph, model.precision, model.sizes, model._reader = graph, "fp32", sizes, reader
        return model

    def _fit(self, task: Task, scored_folds: int | None) -> Scores:
        held_out, started = task.no_scores(), time.monotonic()
        for holdout in holdouts(task, scored_folds):
            seconds = None
            if self.settings.minutes:
                seconds = (60 * self.settings.minutes - (time.monotonic() - started)) / (holdout.fold + 1)
            holdout.fill(held_out, self._learn(holdout, seconds))
        return held_out

    def _learn(self, holdout: Holdout, seconds: float | None) -> np.ndarray:
        from tridic.models.neural.encoders.opening import export_encoder, open_encoder
        from tridic.models.neural.training.hardware import choose_hardware
        from tridic.models.neural.training.layers import shift_biases
        from tridic.models.neural.training.loop import outputs

        settings, table, started = self.settings, holdout.task.table, time.monotonic()
        hardware = choose_hardware(settings.device, settings.precision)
        network, self._reader = open_encoder(settings, table, self.roles, hardware, sum(holdout.sizes))
        network.freeze(settings.frozen)
        shift_biases(network.head[-1], holdout.first_biases())
        passages = self._reader.passages(table, self.roles)
        feed = replace(passages, batch_size=settings.batch_size, on_gpu=hardware.is_gpu)
        training = self._training(network, feed, holdout, hardware)
        if seconds is not None:
            left = seconds - (time.monotonic() - started) - _closing_seconds(network, feed, holdout, hardware)
            training.schedule = replace(training.schedule, seconds=max(left, seconds / 4, 0.1))
        notify(
            "fine-tuning",
            "Fine-tuning {encoder} on the {device} in {precision}.",
            encoder=settings.encoder,
            device="GPU" if hardware.is_gpu else "CPU",
            precision=hardware.precision,
        )
        self.history, checkpoint = training.run(), training.checkpoint
        del training  # The optimiser's moments make room for the export.
        if holdout.fold:
            scores = outputs(network, feed, holdout.held_out, hardware)
        else:
            accuracy = self.history[-1].get("held_out_accuracy", 0.0)
            exported = export_encoder(network, self._reader)
            scores = self._choose_graph(exported, holdout, accuracy, lambda graph, rows: run(graph, passages, rows))
        if checkpoint:
            checkpoint.discard()
        return scores

    def _training(
        self, network: "EncoderNetwork", feed: Passages, holdout: Holdout, hardware: "Hardware"
    ) -> "Training":
        from tridic.models.neural.training.checkpoints import Checkpoint
        from tridic.models.neural.training.hardware import check_memory
        from tridic.models.neural.training.loop import Schedule, Training, outputs

        settings, config = self.settings, network.encoder.config
        weights = sum(each.numel() for each in network.parameters())
        longest = np.sort(np.diff(feed.offsets))[-settings.batch_size :]
        tokens = min(longest.sum(), max(PIECE_TOKENS, longest[-1])) if hardware.is_slow else longest.sum()
        states = int(tokens) * config.hidden_size * config.num_hidden_layers
        check_memory(_BYTES_PER_WEIGHT * weights + _BYTES_PER_STATE * states, hardware)
        steps = math.ceil(np.count_nonzero(holdout.learnt) / settings.batch_size)
        epochs = settings.epochs or int(np.clip(math.ceil(_ENOUGH_STEPS / steps), _FEWEST_EPOCHS, _MOST_EPOCHS))
        rate = settings.learning_rate or _usual_rate(config.hidden_size, settings.batch_size)
        # The device and the time are left out, so that a training can resume under others.
        recipe = (self.kind, self.roles, settings.encoder, settings.max_tokens, settings.batch_size, epochs, rate)
        return Training(
            network,
            [network.optimizer(rate)],
            feed,
            holdout.targets,
            holdout.task.weights,
            holdout.sizes,
            Schedule(epochs, clip=1.0, graphed=True),
            hardware,
            holdout.task.seed,
            validate=lambda: holdout.metrics(outputs(network, feed, holdout.validation, hardware)),
            checkpoint=Checkpoint(holdout.checkpoint_path(*recipe, weights, settings.frozen)),
            tag_sets=holdout.tag_sets,
            split=feed.split if hardware.is_slow else None,
        )

    def _outputs(self, batch: pl.DataFrame) -> np.ndarray:
        return run(self.graph, self._reader.passages(batch, self.roles), np.ones(batch.height, np.bool_))

    def _own_state(self) -> State:
        return self._reader.state()

    def _restore_own(self, state: State) -> None:
        self._reader = Reader.restored(state)


def _usual_rate(width: int, batch_size: int) -> float:
    return 1e-4 * min(1, 384 / width) ** 1.4 * float(np.clip(batch_size / 32, 1, 4)) ** 0.5


def _closing_seconds(network: "EncoderNetwork", feed: Passages, holdout: Holdout, hardware: "Hardware") -> float:
    """What to leave for the export and for scoring the held-out rows, in PyTorch and in up to three graphs."""
    from tridic.models.neural.training.hardware import choose_hardware, operations_per_second

    weights = sum(each.numel() for each in network.parameters())
    tokens = np.diff(feed.offsets)[holdout.held_out].sum() * (1 if feed.dialogues is None else 1.5)
    speed = operations_per_second(choose_hardware("cpu") if hardware.is_gpu else hardware)
    return float(weights * (40_000 + 10 * tokens) / speed)
