"""`vectors`: a frozen sentence encoder and a linear head."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import Field

from tridic.errors import require_extra
from tridic.messages import notify
from tridic.models.base import UNLABELLED, Scores, State, Task
from tridic.models.calibration import Calibration, logit
from tridic.models.neural.encoders import ENGLISH, EncoderSettings, is_english
from tridic.models.neural.encoders.reader import Reader
from tridic.models.neural.holdout import Holdout
from tridic.models.neural.model import NeuralModel
from tridic.models.neural.runtime import Graph, run
from tridic.tables.roles import Roles

if TYPE_CHECKING:
    from tridic.models.neural.encoders.network import EncoderNetwork

_COSTS = (1.0, 3.0, 10.0, 30.0, 100.0)
_MOST_ITERATIONS = 60
_UNSEEN = -20.0  # The score of a class that no training row had.
_ROWS_AT_ONCE = 8192

Embed = Callable[[pl.Series], np.ndarray]  # From distinct texts to their vectors.


class VectorsSettings(EncoderSettings):
    cost: float | None = Field(None, gt=0, le=1e6, description="Higher fits more closely. Default: by held-out rows.")
    prompt: str | None = Field(None, description="Put before each text. Default: what the encoder asks for.")


class Vectors(NeuralModel[VectorsSettings]):
    kind = "vectors"
    settings_type = VectorsSettings
    stacks_context = True

    _reader: Reader
    _head: np.ndarray  # A line for each feature, and a last one for the biases.
    _encoded: tuple[pl.Series, np.ndarray] | None = None  # What `text_vectors` found, by the texts' hashes.

    def text_vectors(self, names: pl.Series, texts: pl.Series) -> np.ndarray:
        require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
        if "encoder" not in self.settings.model_fields_set and is_english(names) and is_english(texts):
            notify("english-encoder", "The classes and the rows are English, so the encoder is {name}.", name=ENGLISH)
            self.settings = self.settings.model_copy(update={"encoder": ENGLISH})
        self._encoded = None
        everything = pl.concat([names.alias(texts.name), texts])
        vectors = _unit_vectors(everything, self._open(texts.to_frame(), Roles(text=(texts.name,)))[1])
        self._encoded = everything.hash(), vectors
        return vectors

    def _open(self, table: pl.DataFrame, roles: Roles) -> tuple["EncoderNetwork", Embed]:
        """The encoder in PyTorch, and a function that runs it on the texts that it has not read yet."""
        from tridic.models.neural.encoders.opening import open_encoder
        from tridic.models.neural.training.hardware import choose_hardware
        from tridic.models.neural.training.loop import outputs

        hardware = choose_hardware(self.settings.device, self.settings.precision)
        network, self._reader = open_encoder(self.settings, table, roles, hardware, prompt=self.settings.prompt)

        def embed(texts: pl.Series) -> np.ndarray:
            feed = replace(self._reader.rows([texts]), on_gpu=hardware.is_gpu)
            if self._encoded is None:
                return outputs(network, feed, np.ones(len(texts), np.bool_), hardware)
            hashes, vectors = self._encoded
            firsts = hashes.arg_unique()
            places = texts.hash().replace_strict(hashes[firsts], firsts, default=-1, return_dtype=pl.Int64).to_numpy()
            found = vectors[places]
            if (new := places < 0).any():
                found[new] = outputs(network, feed, new, hardware)
            return found

        return network, embed

    def _fit(self, task: Task, scored_folds: int | None) -> Scores:
        from tridic.models.neural.encoders.opening import export_encoder

        network, embed = self._open(task.table, self.roles)
        features = self._features(task.table, embed)
        held_out, folds = task.no_scores(), task.folds_to_score(scored_folds)
        heads = [self._fit_label(task, label, features, folds, scores) for label, scores in held_out.items()]
        # int8 is checked with the heads that have not learnt from the validation rows.
        holdout, self._head = Holdout(task), np.hstack([without_first for without_first, _ in heads])
        accuracy = holdout.accuracy(_apply(self._head, features[holdout.validation]))
        holdout.held_out = holdout.validation
        exported = export_encoder(network, self._reader)
        self._choose_graph(exported, holdout, accuracy, lambda graph, rows: self._score(graph, task.table.filter(rows)))
        self._head = np.hstack([whole for _, whole in heads])
        return held_out

    def _fit_label(
        self, task: Task, label: str, features: np.ndarray, folds: int, held_out: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill in `held_out`. Return the head that did not learn from fold 0, and the one that learnt from all."""
        targets, first = task.targets[label], task.folds == 0
        known = (targets != UNLABELLED) & task.learnable & (task.weights > 0)

        truth, is_tags = task.memberships(label), label in task.tag_sets

        def fit(rows: np.ndarray, cost: float, start: np.ndarray | None) -> np.ndarray:
            weights = task.weights[rows] / task.weights[known].mean()
            if is_tags:
                return _fit_tags_head(features[rows], truth[rows].toarray(), weights, cost, start)
            return _fit_head(features[rows], targets[rows], weights, held_out.shape[1], cost, start)

        def validation_loss(head: np.ndarray) -> float:
            rows = first & (targets != UNLABELLED)
            scores = _apply(head, features[rows])
            losses = (
                _tag_losses(scores, truth[rows].toarray())
                if is_tags
                else _calibrated_losses(scores, targets[rows], task.weights[rows])
            )
            return float(losses @ task.weights[rows])

        head, cost, least_loss = None, 0.0, np.inf
        for tried_cost in [self.settings.cost] if self.settings.cost else _COSTS:
            tried = fit(known & ~first, tried_cost, head)
            loss = validation_loss(tried)
            if loss > least_loss:
                break
            head, cost, least_loss = tried, tried_cost, loss
        assert head is not None
        for fold in range(folds):
            rows = task.folds == fold
            # No warm start here: it has learnt from this fold, and an early stop would remember that.
            held_out[rows] = _apply(fit(known & ~rows, cost, None) if fold else head, features[rows])
        return head, head if task.has_dev else fit(known, cost, head)

    def _features(self, table: pl.DataFrame, embed: Embed) -> np.ndarray:
        """A unit vector for each field, and for a pair also how its sides differ and agree."""
        vectors = {field: _unit_vectors(table[field], embed) for field in self.roles.fields}
        parts = list(vectors.values())
        if self.roles.pair:
            first, second = (vectors[side] for side in self.roles.pair)
            parts += [2 * np.abs(first - second), first * second * np.float32(first.shape[1] ** 0.5)]
        return np.hstack(parts)

    def _score(self, graph: Graph, table: pl.DataFrame) -> np.ndarray:
        def embed(texts: pl.Series) -> np.ndarray:
            return run(graph, self._reader.rows([texts]), np.ones(len(texts), np.bool_))

        return np.concatenate(
            [_apply(self._head, self._features(part, embed)) for part in table.iter_slices(_ROWS_AT_ONCE)]
        )

    def _outputs(self, batch: pl.DataFrame) -> np.ndarray:
        return self._score(self.graph, batch)

    def _own_state(self) -> State:
        return replace(self._reader.state(), arrays={"head": self._head})

    def _restore_own(self, state: State) -> None:
        self._reader, self._head = Reader.restored(state), state.arrays["head"]


def _unit_vectors(column: pl.Series, embed: Embed) -> np.ndarray:
    texts = column.fill_null("")
    found = embed(texts.unique().sort())
    found /= np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-9)
    return found[texts.rank("dense").to_numpy() - 1]


def _apply(head: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ head[:-1] + head[-1]


def _fit_head(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, classes: int, cost: float, start: np.ndarray | None
) -> np.ndarray:
    """Logistic regression, with a column for every class, also one that these rows lack."""
    from sklearn.linear_model import LogisticRegression

    present = np.unique(targets)
    head = np.zeros((features.shape[1] + 1, classes), np.float32)
    head[-1] = np.where(np.isin(np.arange(classes), present), 0, _UNSEEN)
    if len(present) < 2:
        return head
    fitted = present[1:] if len(present) == 2 else present
    # Sentence vectors share a large common part, which slows the solver unless it is taken out.
    mean = features.mean(axis=0)
    solver = LogisticRegression(C=cost, max_iter=_MOST_ITERATIONS, tol=1e-4, warm_start=True)
    if start is not None:
        solver.coef_, solver.intercept_ = start[:-1, fitted].T, _apply(start, mean)[fitted]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        solver.fit(features - mean, targets, weights)
    head[:-1, fitted], head[-1, fitted] = solver.coef_.T, solver.intercept_ - solver.coef_ @ mean
    return head


def _fit_tags_head(
    features: np.ndarray, truth: np.ndarray, weights: np.ndarray, cost: float, start: np.ndarray | None
) -> np.ndarray:
    """Logistic regression for each tag. scikit-learn would fit them one by one, and read the features for each."""
    from scipy.optimize import minimize
    from scipy.special import expit

    mean = features.sum(axis=0) / max(1, len(features))
    centred = features - mean
    shares = (weights @ truth + 0.5) / (weights.sum() + 1)
    head = np.vstack([np.zeros((len(mean), len(shares))), logit(shares)])
    if start is not None:
        head = np.vstack([start[:-1], _apply(start, mean)])
    # The solver sees each weight scaled by the root of its curvature, so that rare and common tags converge alike.
    curvatures = np.outer(np.append(weights @ centred**2, weights.sum()), shares * (1 - shares))
    scales = (curvatures + 1 / cost) ** -0.5

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        tried = (point.reshape(scales.shape) * scales).astype(np.float32)
        scores = _apply(tried, centred)
        errors = (expit(scores) - truth) * weights[:, None]
        gradient = np.vstack([centred.T @ errors + tried[:-1] / cost, errors.sum(axis=0)])
        value = _tag_losses(scores, truth) @ weights + np.square(tried[:-1]).sum(dtype=np.float64) / (2 * cost)
        return value, (gradient * scales).ravel()

    options = {"maxiter": _MOST_ITERATIONS, "maxcor": 5, "ftol": 1e-4}
    head = minimize(loss, (head / scales).ravel(), jac=True, method="L-BFGS-B", options=options).x
    head = (head.reshape(scales.shape) * scales).astype(np.float32)
    head[-1] -= mean @ head[:-1]
    return head


def _tag_losses(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    against = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))  # Unlike np.logaddexp, it vectorises.
    return (against - scores * truth).sum(axis=1, dtype=np.float64)


def _calibrated_losses(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Log losses after calibration, since the classifier will mend a head that is merely too timid or too bold."""
    probabilities = Calibration.fit(scores, targets, weights).probabilities(scores)
    return -np.log(probabilities[np.arange(len(targets)), targets] + 1e-6)
