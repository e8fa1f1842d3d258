"""How any of the seven networks is trained, and how it scores."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from tridic.errors import UsageError
from tridic.models.base import Scores, Settings, State, Task
from tridic.models.neural.holdout import Holdout, holdouts
from tridic.models.neural.model import NeuralModel
from tridic.models.neural.networks.acts import Turns, WithTurns, add_previous_acts
from tridic.models.neural.networks.shape import NetworkSettings, Shape
from tridic.models.neural.networks.words import FIRST_WORD, Ragged, Words, hash_fields, number_words, vocabulary_places
from tridic.models.neural.runtime import run
from tridic.models.neural.training.batches import offsets_of
from tridic.models.neural.word_vectors import WordVectors, read_vectors

if TYPE_CHECKING:
    from tridic.models.neural.networks.blocks import WordNetwork

_STEPS_OF_PATIENCE = 50  # On a small table, an epoch is too few steps to tell that nothing improves.
_SPREAD = 0.02  # Of new word vectors.
_SMOOTHING = 0.15


class Network(NeuralModel[NetworkSettings]):
    settings_type: ClassVar[type[Settings]] = NetworkSettings
    shape: ClassVar[Shape]

    _vocabularies: list[np.ndarray]
    _transitions: np.ndarray | None = None

    def _fit(self, task: Task, scored_folds: int | None) -> Scores:
        hashed, held_out, pretrained = hash_fields(task.table, self.roles, self.settings), task.no_scores(), None
        if self.settings.word_vectors:
            texts = [
                runs.values for runs, place in zip(hashed, vocabulary_places(self.roles), strict=True) if not place
            ]
            if not texts:
                raise UsageError(
                    "word-vectors-need-text", "word_vectors are for text, and this model has only --names; add --text"
                )
            pretrained = read_vectors(self.settings.word_vectors, np.concatenate(texts), self.settings.spare_words)
        for holdout in holdouts(task, scored_folds):
            holdout.fill(held_out, self._learn(holdout, hashed, pretrained))
        return held_out

    def _learn(self, holdout: Holdout, hashed: Sequence[Ragged], pretrained: WordVectors | None) -> np.ndarray:
        from tridic.models.neural.export import export
        from tridic.models.neural.training.checkpoints import Checkpoint
        from tridic.models.neural.training.hardware import choose_hardware
        from tridic.models.neural.training.layers import shift_biases
        from tridic.models.neural.training.loop import Schedule, Training, outputs

        settings, task, hardware = self.settings, holdout.task, choose_hardware(self.settings.device, "fp32")
        network = self._build(holdout, hashed, pretrained).to(hardware.device)
        shift_biases(network.top[-1], holdout.first_biases())
        words, turns = Words.of(hashed, self._vocabularies, self.roles), self._turns(task.table)
        words.batch_size = settings.batch_size
        words.prepare(holdout.learnt, self._vocabularies, self.roles)

        def score(rows: np.ndarray) -> np.ndarray:
            if network.previous_act is not None:
                self._transitions = network.previous_act.transitions.detach().cpu().numpy().copy()
            return self._in_context(partial(outputs, network, words, hardware=hardware), turns, rows)

        steps = math.ceil(holdout.learnt.sum() / settings.batch_size)
        patience = settings.patience * math.ceil(_STEPS_OF_PATIENCE / steps)
        recipe = settings.model_dump(exclude={"device", "minutes"}), pretrained and pretrained.vectors.sum()
        checkpoint = Checkpoint(holdout.checkpoint_path(self.kind, self.roles, *recipe))
        self.history = Training(
            network,
            network.optimizers(settings.learning_rate),
            words if turns is None else WithTurns(words, turns.follows),
            holdout.targets,
            task.weights,
            holdout.sizes,
            Schedule(settings.epochs, settings.minutes and 60 * settings.minutes, patience, smoothing=_SMOOTHING),
            hardware,
            task.seed,
            validate=lambda: holdout.metrics(score(holdout.validation)),
            checkpoint=checkpoint,
            tag_sets=holdout.tag_sets,
        ).run()
        if holdout.fold:
            scores = score(holdout.held_out)
        else:
            accuracy = holdout.accuracy(score(holdout.validation))
            exported = export(network, words.load(np.array([0, task.table.height - 1])))
            scores = self._choose_graph(
                exported,
                holdout,
                accuracy,
                lambda graph, rows: self._in_context(partial(run, graph, words), turns, rows),
            )
        checkpoint.discard()
        return scores

    def _build(self, holdout: Holdout, hashed: Sequence[Ragged], pretrained: WordVectors | None) -> "WordNetwork":
        """Choose the vocabularies, and make an untrained network for them."""
        import torch

        from tridic.models.neural.networks.blocks import PreviousAct, WordNetwork
        from tridic.models.neural.networks.shortcuts import WordTable

        settings, learnt, places = self.settings, holdout.learnt, vocabulary_places(self.roles)
        self._vocabularies, tables = [], []
        for place in range(1 + len(self.roles.names)):
            given = None if place else pretrained
            trainable = place in places and (given is None or settings.tune_vectors)
            seen = [
                runs.of_rows(learnt) for runs, used in zip(hashed, places, strict=True) if used == place and trainable
            ]
            vocabulary = np.unique(np.concatenate([*seen, given.hashes if given else np.empty(0, np.uint64)]))
            size = settings.name_units if place else given.vectors.shape[1] if given else settings.dimensions
            vectors = torch.randn(FIRST_WORD + len(vocabulary), size) * _SPREAD
            vectors[0] = 0
            if given:
                vectors[number_words(given.hashes, vocabulary)] = torch.from_numpy(given.vectors)
            self._vocabularies.append(vocabulary)
            tables.append(WordTable(vectors, trainable))
        mean_lengths = [len(runs.values) / max(1, int(np.count_nonzero(np.diff(runs.offsets)))) for runs in hashed]
        previous_act = PreviousAct(holdout.sizes, len(learnt)) if self._reads_turns else None
        return WordNetwork(self.shape, settings, self.roles, tables, mean_lengths, sum(holdout.sizes), previous_act)

    @property
    def _reads_turns(self) -> bool:
        return self.shape.reads_previous_act and self.roles.dialogue is not None

    def _turns(self, table: pl.DataFrame) -> Turns | None:
        return Turns.of(table, self.roles) if self._reads_turns else None

    def _in_context(
        self, alone: Callable[[np.ndarray], np.ndarray], turns: Turns | None, rows: np.ndarray
    ) -> np.ndarray:
        """Scores for the mask `rows`, from a function that scores turns one by one."""
        if turns is None or self._transitions is None:
            return alone(rows)
        whole = turns.around(rows)
        scores = alone(whole)
        add_previous_acts(scores, turns.follows[whole], self._transitions, offsets_of(np.array([*self.sizes.values()])))
        return scores[rows[whole]]

    def _outputs(self, batch: pl.DataFrame) -> np.ndarray:
        words = Words.of(hash_fields(batch, self.roles, self.settings), self._vocabularies, self.roles)
        return self._in_context(partial(run, self.graph, words), self._turns(batch), np.ones(batch.height, np.bool_))

    def _own_state(self) -> State:
        arrays = {f"vocabulary {place}": words for place, words in enumerate(self._vocabularies)}
        return State(arrays=arrays | ({} if self._transitions is None else {"transitions": self._transitions}))

    def _restore_own(self, state: State) -> None:
        self._vocabularies = [state.arrays[f"vocabulary {place}"] for place in range(1 + len(self.roles.names))]
        self._transitions = state.arrays.get("transitions")
