"""Teaching a trained `fast` model more rows. A second model learns the change, and the two tables become one."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tridic import runner
from tridic.kernels.lanes import WIDTH
from tridic.models.base import Task
from tridic.models.linear.bags import NO_GRAMS, Bag
from tridic.models.linear.fast import Fast, scaled_cost
from tridic.models.linear.keys import build_index, look_up_all, number_keys
from tridic.models.linear.lookup import Hits, Lookup, add_hits, empty_weights
from tridic.models.linear.one_vs_rest import fit_one_vs_rest, lookup_of
from tridic.models.linear.weighting import Weighting, word_parts

_EPOCHS = 4
_FURTHER_VISITS = 8  # To each new row in an epoch. Like rows with unlike labels take many to be told apart.
_MIN_PHRASE_ROWS = 2
_NEW_CLASS_SCORE = -1
_SPARE_MARGIN = 0.3  # The share that a rehearsed row may lose of what it has over the margin.
_FURTHER_MARGIN = 0.25  # Lets the words of a new row learn a little even if it was right already.


def amend(base: Fast, task: Task, rehearsed: int, all_rows: int) -> Fast:
    """`base`, which has dense weights, as if it had also learnt the task's rows after the first `rehearsed`.

    Those first rows are a weighted sample of its own, and only resist being scored worse than they were. `all_rows`
    counts its rows and the new ones. In the task, each label's new classes follow its old ones.
    """
    model = Fast(base.settings, base.roles)
    class_count = model.lay_out(task)
    model.lookup, model.weighting = _widened(base, model.columns, class_count), base.weighting
    old_scores = runner.start(partial(model.scores, task.table))
    design, texts, random = model.design(task, class_count, _MIN_PHRASE_ROWS)
    start = np.empty((len(design.rows.offsets) - 1, class_count), np.float32)
    for label, scores in old_scores().items():
        signs = np.where(task.targets[label][:, None] == np.arange(scores.shape[1]), np.float32(1), np.float32(-1))
        margins = signs * scores
        margins[:rehearsed] = 1 + _SPARE_MARGIN * np.maximum(margins[:rehearsed] - 1, 0)
        margins[rehearsed:] -= _FURTHER_MARGIN
        start[texts, model.columns[label]] = signs * margins
    visits = np.append(np.arange(len(start)), np.tile(texts[rehearsed:], _FURTHER_VISITS))
    orders, cost = random.permuted(np.tile(visits, (_EPOCHS, 1)), axis=1), scaled_cost(base.settings, all_rows)
    change = lookup_of(design, fit_one_vs_rest(task, design, texts, cost, orders, scored_folds=0, start=start))
    assert model.weighting
    model.lookup = _added(model.lookup, change, model.bags(task.table[rehearsed:]), model.weighting)
    return model


def _widened(base: Fast, columns: Mapping[str, slice], class_count: int) -> Lookup:
    """The base's table with the labels in these `columns`, which have room for new classes."""
    lookup = base.lookup
    if class_count == len(lookup.steps):
        return lookup
    old = _by_rows(lookup)
    flat, weights = empty_weights(len(old), class_count)
    steps, biases = np.full(class_count, lookup.steps.max()), np.full(class_count, _NEW_CLASS_SCORE, np.float32)
    for label, own in base.columns.items():
        moved = slice(columns[label].start, columns[label].start + own.stop - own.start)
        weights[:, moved], steps[moved], biases[moved] = old[:, own], lookup.steps[own], lookup.biases[own]
    return lookup._replace(weights=flat, steps=steps, biases=biases)


def _added(old: Lookup, change: Lookup, bags: Sequence[Bag], weighting: Weighting) -> Lookup:
    """One table for the sum of both. `bags` have the words that only `change` knows.

    The words that only `old` knows keep their scores: it has just their hashes, which cannot be spelt into grams.
    """
    is_new = look_up_all(old.term_index, change.term_keys) == 0
    term_keys = np.append(old.term_keys, change.term_keys[is_new])
    part_keys = np.append(old.part_keys, change.part_keys[look_up_all(old.part_index, change.part_keys) == 0])
    in_old, in_change = (look_up_all(lookup.part_index, part_keys) for lookup in (old, change))
    # Parts that share a row in both tables still do.
    pairs = in_old.astype(np.uint64) << np.uint64(32) | in_change
    _, firsts, part_rows = np.unique(pairs, return_index=True, return_inverse=True)
    in_old = np.append(look_up_all(old.term_index, term_keys), in_old[firsts])
    in_change = np.append(look_up_all(change.term_index, term_keys), in_change[firsts])

    flat, weights = empty_weights(len(in_old), len(old.steps))
    _by_rows(old).take(in_old - 1, axis=0, out=weights, mode="clip")
    weights[in_old == 0] = 0
    new_terms = build_index(change.term_keys[is_new], np.arange(len(old.term_keys), len(term_keys), dtype=np.uint32))
    for bag in (bag for bag in bags if bag.gram_salt != NO_GRAMS):
        entries = number_keys(bag.terms.keys)[1]
        rows = look_up_all(new_terms, bag.terms.keys[entries])
        weights[rows[rows > 0] - 1] = np.rint(_spelt(old, bag, entries[rows > 0], weighting))
    changed = np.flatnonzero(in_change)
    sums = weights[changed] + _by_rows(change)[in_change[changed] - 1] * (change.steps / old.steps)
    weights[changed] = np.rint(sums, out=sums).clip(np.iinfo(np.int16).min, np.iinfo(np.int16).max, out=sums)
    return Lookup.of(
        term_keys=term_keys,
        term_squared_norms=np.append(old.term_squared_norms, change.term_squared_norms[is_new]),
        part_keys=part_keys,
        part_rows=(len(term_keys) + part_rows).astype(np.uint32),
        weights=flat,
        steps=old.steps,
        biases=old.biases + change.biases,
    )


def _spelt(lookup: Lookup, bag: Bag, entries: np.ndarray, weighting: Weighting) -> np.ndarray:
    """The rows of weights that these words get from their parts."""
    parts, counts = word_parts(bag.words, bag.terms.tokens[entries], bag.gram_salt)
    offsets, found = np.append(0, np.cumsum(counts)), look_up_all(lookup.part_index, parts)
    factors = np.full(len(parts), weighting.gram, np.float32)
    factors[offsets[:-1]] = weighting.bare_word
    factors[found == 0] = 0
    hits = Hits(offsets, rows=np.maximum(found, 1) - 1, factors=factors, entries=found[:0])
    in_steps = lookup._replace(steps=np.ones_like(lookup.steps), biases=np.zeros_like(lookup.biases))
    weights = np.empty((len(entries), len(lookup.steps)), np.float32)
    add_hits(in_steps, hits, np.empty(len(lookup.steps) + WIDTH, np.float32), weights)
    return weights


def _by_rows(lookup: Lookup) -> np.ndarray:
    return lookup.weights[:-WIDTH].reshape(-1, len(lookup.steps))
