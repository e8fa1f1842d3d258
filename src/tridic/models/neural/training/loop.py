"""The one training loop. It needs only PyTorch and numpy."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from tridic.errors import InputError
from tridic.messages import Message, notify
from tridic.models.neural.runtime import run
from tridic.models.neural.training import int16
from tridic.models.neural.training.batches import NO_ROW, Batch, Feed
from tridic.models.neural.training.checkpoints import Checkpoint
from tridic.models.neural.training.hardware import Hardware
from tridic.models.neural.training.steps import GraphedStep, Step
from tridic.progress import progress

_WARM_UP = 0.06
_LEAST_SHARE_OF_MEAN = 0.3
_STEPS_BETWEEN_CHECKS = 25
_SECONDS_BETWEEN_NOTES = 30


@dataclass(frozen=True)
class Schedule:
    epochs: int
    seconds: float | None = None  # If they run out first, the schedule follows the clock instead of the epochs.
    # With patience the rate is steady and the best epoch is kept; without, it warms up and falls to nothing.
    patience: int | None = None
    clip: float = 0.0
    smoothing: float = 0.0  # Of the labels.
    graphed: bool = False  # The feed's batches come in few shapes.


@dataclass
class _Position:
    epoch: int = 0
    batch: int = 0
    share_of_time: float = 0.0
    loss_sum: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    mean_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    best_epoch: int = 0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)


class _Clock:
    def __init__(self, schedule: Schedule, share_used: float, advance: Callable[[float], None]) -> None:
        self._schedule, self._share_used, self._advance = schedule, share_used, advance
        self._started = self._noted = time.monotonic()
        self._first_share = self._share = 0.0

    @property
    def share_of_time(self) -> float:
        seconds = self._schedule.seconds
        return self._share_used + (time.monotonic() - self._started) / seconds if seconds else 0.0

    def report(self, share: float) -> None:
        """Move the bar. A log file gets notes instead, which thin out as time passes."""
        self._advance(100 * (share - self._share))
        self._share, self._first_share, now = share, self._first_share or share, time.monotonic()
        is_due = now - self._noted > max(_SECONDS_BETWEEN_NOTES, (now - self._started) / 3)
        if is_due and share > self._first_share and not sys.stderr.isatty():
            self._noted, left = now, (now - self._started) * (1 - share) / (share - self._first_share)
            values = {"share": share, "minutes": math.ceil(left / 60)}
            if self._schedule.patience is None:
                notify("training-progress", "Training: {share:.0%} done, about {minutes} min left.", **values)
            else:
                notify("training-progress-bound", "Training: {share:.0%} done, at most {minutes} min left.", **values)


@dataclass
class Training:
    network: nn.Module
    optimizers: Sequence[Any]  # Each group of theirs has a "full_rate".
    feed: Feed
    targets: np.ndarray  # Labels by rows; -1 where there is nothing to learn.
    weights: np.ndarray
    sizes: Sequence[int]  # Each label's number of classes.
    schedule: Schedule
    hardware: Hardware
    seed: int = 0
    validate: Callable[[], dict[str, float]] = dict  # "held_out_accuracy" and the like, of the network as it stands.
    checkpoint: Checkpoint | None = None
    tag_sets: Sequence[Any] = ()  # By label: None, or the sets of tags that its targets stand for, as a sparse matrix.
    split: Callable[[np.ndarray], list[np.ndarray]] | None = None  # A batch's entry, into pieces that run in turn.

    def run(self) -> list[dict[str, float]]:
        """Train the network, and return the figures of each epoch."""
        schedule, at = self.schedule, self._resume()
        stepper = GraphedStep if schedule.graphed and self.hardware.is_gpu else Step
        step = stepper(self.network, self.optimizers, self.sizes, schedule.clip, schedule.smoothing, self.hardware)
        if self.hardware.precision == "int16":
            int16.load_kernels()  # Compiling them must not use up the clock, nor break into the bar.
        with progress(Message("bar-training", "Training"), 100) as advance:
            clock = _Clock(schedule, at.share_of_time, advance)
            while at.epoch < schedule.epochs and at.share_of_time < 1 and not self._has_stalled(at):
                self._run_epoch(step, at, clock)
        self.network.load_state_dict(at.best_weights, strict=False)
        self.network.eval()
        return at.history

    def _run_epoch(self, step: Step, at: _Position, clock: _Clock) -> None:
        wanted = (self.targets >= 0).any(axis=0) & (self.weights > 0)
        plan = self.feed.plan(wanted, np.random.default_rng([self.seed, at.epoch]))
        # Every row counts the same, however full its batch is.
        weights = np.append(self.weights * wanted * len(plan) / self.weights[wanted].sum(), 0).astype(np.float32)
        self.network.train()
        step.loss_sum.fill_(at.loss_sum)
        while at.batch < len(plan) and at.share_of_time < 1:
            random, entry = np.random.default_rng([self.seed, at.epoch, at.batch]), plan[at.batch]
            batches = [self.feed.load(piece, random) for piece in (self.split(entry) if self.split else [entry])]
            at.batch += 1
            share = max((at.epoch + (at.batch - 0.5) / len(plan)) / self.schedule.epochs, at.share_of_time)
            step([self._lesson(batch, weights) for batch in batches], self._rate_share(share))
            at.share_of_time = clock.share_of_time
            is_due = self.checkpoint is not None and self.checkpoint.is_due
            if is_due or not self.hardware.is_gpu or at.batch % _STEPS_BETWEEN_CHECKS == 0:
                at.loss_sum = _finite(step.loss_sum.item())
                clock.report(share)
            if is_due:
                self._save(at)
        self._close_epoch(at, _finite(step.loss_sum.item()) / at.batch)

    def _lesson(self, batch: Batch, weights: np.ndarray) -> dict[str, np.ndarray]:
        targets = np.where(batch.rows == NO_ROW, -1, self.targets[:, batch.rows])
        arrays = {**batch.inputs, "targets": targets, "weights": weights[batch.rows]}
        for label, sets in enumerate(self.tag_sets):
            if sets is not None:
                arrays[f"tags {label}"] = sets[targets[label].clip(0)].toarray()
        return arrays

    def _close_epoch(self, at: _Position, loss: float) -> None:
        self.network.eval()
        at.epoch, at.batch, at.loss_sum = at.epoch + 1, 0, 0.0
        if self.schedule.patience is None:
            at.history.append({"epoch": at.epoch, "loss": loss, **self.validate()})
            return
        # At a steady rate the weights jitter, so what is judged and kept is their running mean over the epochs.
        latest = {name: each.detach().clone() for name, each in self.network.named_parameters() if each.requires_grad}
        share = max(_LEAST_SHARE_OF_MEAN, at.epoch**-0.5)
        at.mean_weights = {
            name: at.mean_weights.get(name, each).to(each.device).lerp(each, share) for name, each in latest.items()
        }
        self.network.load_state_dict(at.mean_weights, strict=False)
        at.history.append({"epoch": at.epoch, "loss": loss, **self.validate()})
        self.network.load_state_dict(latest, strict=False)
        ranks = [(each.get("held_out_accuracy", 0), -each.get("held_out_loss", each["loss"])) for each in at.history]
        if ranks[-1] == max(ranks):
            at.best_epoch, at.best_weights = at.epoch, at.mean_weights

    def _has_stalled(self, at: _Position) -> bool:
        """Neither the held-out accuracy nor the held-out loss has improved of late."""
        if self.schedule.patience is None or not at.history:
            return False
        least_loss = 1 + int(np.argmin([each.get("held_out_loss", each["loss"]) for each in at.history]))
        return at.epoch - max(at.best_epoch, least_loss) >= self.schedule.patience

    def _rate_share(self, share: float) -> float:
        return 1.0 if self.schedule.patience is not None else min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))

    def _save(self, at: _Position) -> None:
        assert self.checkpoint is not None
        state = {
            "position": vars(at),
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict()["state"] for optimizer in self.optimizers],
            "random": torch.get_rng_state(),
        }
        self.checkpoint.save(state)

    def _resume(self) -> _Position:
        if self.checkpoint is None or (state := self.checkpoint.load()) is None:
            return _Position()
        self.network.load_state_dict(state["network"])
        for optimizer, moments in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        torch.set_rng_state(state["random"])
        at = _Position(**state["position"])
        notify(
            "training-resumed",
            "Resuming in epoch {epoch} from the checkpoint {path}.",
            epoch=at.epoch + 1,
            path=self.checkpoint.path,
        )
        return at


def outputs(network: nn.Module, feed: Feed, wanted: np.ndarray, hardware: Hardware) -> np.ndarray:
    """As `runtime.run`, for a network that is still in PyTorch."""

    def forward(batch: Batch) -> np.ndarray:
        inputs = {name: torch.from_numpy(array).to(hardware.device) for name, array in batch.inputs.items()}
        with torch.no_grad(), hardware.autocast():
            return network(**inputs).float().cpu().numpy()

    return run(forward, feed, wanted, threads=1)


def adam(groups: Sequence[tuple[Sequence[nn.Parameter], float, float]]) -> Any:
    """Fused AdamW over groups of weights, each with its rate and its decay."""
    return torch.optim.AdamW(
        [{"params": weights, "full_rate": rate, "weight_decay": decay} for weights, rate, decay in groups if weights],
        fused=True,
    )


def _finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise InputError(
            "loss-not-finite",
            "the loss turned NaN, so training stopped; lower --set learning_rate (any checkpoint is kept)",
        )
    return loss
