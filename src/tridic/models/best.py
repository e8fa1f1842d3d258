"""`best`: trains what fits in the time, and joins it with `fast` if rows that had no say in the weights gain by it."""

import logging
import time
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from tridic.errors import MissingDependencyError, require_extra
from tridic.models import create_model
from tridic.models.base import UNLABELLED, Scores, Settings, Task
from tridic.models.encoders.choice import (
    Candidates,
    Encoder,
    candidates,
    estimate_tokens,
    reading_seconds,
    tuning_seconds,
)
from tridic.models.ensemble import Ensemble, fit_weights
from tridic.models.neural.lessons import Location

log = logging.getLogger(__name__)

_ROWS_TO_TUNE = 2000  # With fewer, a tuned encoder is no better than a frozen one, and too few rows can judge it.
_NETWORK_SHARE, _VECTORS_SHARE, _CLOSING_SHARE = 0.1, 0.2, 0.03  # Of the time.
_LEAST_EPOCHS, _MOST_EPOCHS = 0.2, 6
_READINGS = 1.5  # What `vectors` costs, in readings of the text.
_LEAST_WEIGHT = 0.05  # A member with less is not worth its time at prediction.

Recipe = tuple[str, dict[str, Any]]


class BestSettings(Settings):
    minutes: float = Field(10, gt=0, le=10_000, description="The time for all of the training.")
    encoder: Location | None = Field(None, description="Default: by the text's language and the machine's speed.")


class Best(Ensemble):
    kind = "best"
    settings_type: ClassVar[type[Settings]] = BestSettings
    settings: BestSettings

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        self._deadline = time.monotonic() + 60 * self.settings.minutes * (1 - _CLOSING_SHARE)
        require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
        self.children = [create_model("fast", self.roles)]
        held_out = [self.children[0].fit(task, scored_folds)]
        for kind, settings in self._recipes(task):
            member = create_model(kind, self.roles, settings)
            try:
                held_out.append(member.fit(task, scored_folds))
            except MissingDependencyError as missing:
                if self.settings.encoder:
                    raise
                log.warning("Going on without %s: %s.", kind, missing)
                continue
            self.children.append(member)
        self.history = self.children[-1].history
        self.combine(task, held_out)
        kept = self._worth_keeping(task, held_out)
        self.children, held_out = [self.children[place] for place in kept], [held_out[place] for place in kept]
        return self.combine(task, held_out)

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _recipes(self, task: Task) -> Iterator[Recipe]:
        """Each member is chosen only when the one before it is done, by the time that is left then."""
        from tridic.models.neural.hardware import choose_hardware, operations_per_second

        if self.settings.encoder:
            named = (Encoder(self.settings.encoder),)
            choice = Candidates(named, named)
        else:
            choice = candidates(task.table, self.roles)
        tokens = estimate_tokens(task.table, self.roles, choice.characters_per_token)
        speed = operations_per_second(choose_hardware())

        labelled = np.any([codes != UNLABELLED for codes in task.targets.values()], axis=0)
        tunes = np.count_nonzero(labelled & task.learnable) >= _ROWS_TO_TUNE / (4 if self.roles.pair else 1)
        if tunes and not self.roles.pair and self._seconds_left > 0:
            yield "bilstm" if self.roles.dialogue else "cnn", {"minutes": _NETWORK_SHARE * self._seconds_left / 60}
        # A frozen encoder knows neither how two sentences relate nor what a turn does.
        share = 0.7 if not tunes else 0 if self.roles.pair or self.roles.dialogue else _VECTORS_SHARE
        for encoder in choice.frozen:
            if _READINGS * reading_seconds(encoder, tokens, speed) < share * self._seconds_left:
                yield "vectors", {"encoder": encoder.name}
                break
        for encoder in choice.tuned if tunes else ():
            epochs = _LEAST_EPOCHS if encoder is choice.tuned[-1] else encoder.enough_epochs
            if tuning_seconds(encoder, tokens, speed, epochs) < (seconds := self._seconds_left):
                yield "transformer", {"encoder": encoder.name, "minutes": seconds / 60, "epochs": _MOST_EPOCHS}
                break

    def _worth_keeping(self, task: Task, held_out: list[Scores]) -> list[int]:
        """Weigh the members on one half of the held-out groups and count on the other, both ways round."""
        gain = rows = 0
        for label, targets in task.targets.items():
            known = np.all([task.scored_rows(label, scores[label]) for scores in held_out], axis=0)
            opinions = np.stack(
                [voice.calibration.probabilities(held_out[voice.member][label][known]) for voice in self.voices[label]]
            )
            truth, halves = targets[known], np.unique(task.groups[known], return_inverse=True)[1] % 2 == 0
            for half in (halves, ~halves):
                mixed = np.tensordot(fit_weights(opinions[:, ~half], truth[~half]), opinions[:, half], 1)
                gain += (mixed.argmax(axis=1) == truth[half]).sum()
            right = opinions.argmax(axis=2) == truth
            gain, rows = gain - right[0].sum(), rows + len(truth)
            for child, hits, weight in zip(self.children, right, self.weights(label), strict=True):
                kind = child.children[0].kind if child.children else child.kind
                log.info(
                    "%s: %s is %.1f%% right and weighs %.2f.", label, kind, 100 * hits.sum() / max(1, len(hits)), weight
                )
        if gain <= 0:
            reason = "the rest gains nothing on separate rows" if held_out[1:] else "no other model could be trained"
            log.info("Keeping fast alone: %s.", reason)
            return [0]
        log.info("Together they gain %.1f points over fast on %s separate rows.", 100 * gain / rows, f"{rows:,}")
        weights = np.max([self.weights(label) for label in task.targets], axis=0)
        return [place for place, weight in enumerate(weights) if weight >= _LEAST_WEIGHT or not place]
