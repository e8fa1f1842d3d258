"""`dialogue score`: how far a reading is from the truth, in letters, words, boundaries and acts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein

from tridic.errors import InputError
from tridic.messages import Message, warn
from tridic.tables import ReadOptions, Source, find_column, read_table, require_column

_START = "\n"  # Stands before each utterance, so that aligning the letters also aligns the boundaries.
_ROWS_ALIGNED_AT_ONCE = 200
_ANCHOR_LETTERS = 15
_READING, _TRUTH = Message("the-reading", "the reading"), Message("the-truth", "the truth")


@dataclass(frozen=True)
class Score:
    """Shares from 0 to 1. An accuracy is None where one of the tables lacks the column."""

    cer: float
    wer: float
    boundary_precision: float
    boundary_recall: float
    boundary_f1: float
    act_accuracy: float | None
    speaker_accuracy: float | None
    utterances: int
    utterances_read: int
    missed: int
    extra: int

    def __str__(self) -> str:
        lines = [
            Message("score-cer", "CER               {share:.2%}", share=self.cer),
            Message("score-wer", "WER               {share:.2%}", share=self.wer),
            Message(
                "score-boundaries",
                "Boundary F1       {f1:.3f} (precision {precision:.3f}, recall {recall:.3f})",
                f1=self.boundary_f1,
                precision=self.boundary_precision,
                recall=self.boundary_recall,
            ),
        ]
        if self.act_accuracy is not None:
            lines.append(Message("score-acts", "Act accuracy      {share:.1%}", share=self.act_accuracy))
        if self.speaker_accuracy is not None:
            lines.append(Message("score-speakers", "Speaker accuracy  {share:.1%}", share=self.speaker_accuracy))
        lines.append(
            Message(
                "score-utterances",
                "Utterances        {n:,} true, {missed:,} missed, {extra:,} extra",
                n=self.utterances,
                missed=self.missed,
                extra=self.extra,
            )
        )
        return "\n".join(map(str, lines))


def score_dialogues(
    read: Source, truth: Source, *, label: str | None = None, options: ReadOptions | None = None
) -> Score:
    """Compare the rows of `dialogue read` with the true ones. A missed utterance counts as a wrong act.

    Args:
        read: The table that `read_dialogues` gave or wrote.
        truth: The true rows: `text`, and `page`, `dialogue`, `speaker` and the act where they are known.
        label: The column of acts. By default, the one that both tables have.
        options: How the files are read.
    """
    reading, truth_table = (read_table(source, options, expect=["text"]) for source in (read, truth))
    label = _label(reading.columns, truth_table.columns, label)
    got = _rows(reading, label and f"{label}_predicted", _READING)
    wanted = _rows(truth_table, label, _TRUTH)
    if wanted.is_empty():
        raise InputError("truth-empty", "the truth has no text")
    total: Counter[str] = Counter()
    for true_part, read_part in _parts(wanted, got):
        cuts = _cuts(true_part["text"].to_list(), read_part["text"].to_list())
        for (true_start, read_start), (true_end, read_end) in pairwise(cuts):
            total.update(_count(true_part[true_start:true_end], read_part[read_start:read_end]))
        total["letters"] += len(cuts) - 2  # The space at each cut.
    has_speakers = wanted["speaker"].null_count() < wanted.height
    return Score(
        cer=total["letter_errors"] / total["letters"],
        wer=total["word_errors"] / total["words"],
        boundary_precision=total["boundaries"] / max(1, got.height),
        boundary_recall=total["boundaries"] / wanted.height,
        boundary_f1=2 * total["boundaries"] / (got.height + wanted.height),
        act_accuracy=total["act"] / labelled if (labelled := wanted["act"].count()) else None,
        speaker_accuracy=total["speaker"] / wanted["speaker"].count() if has_speakers else None,
        utterances=wanted.height,
        utterances_read=got.height,
        missed=wanted.height - total["matched"],
        extra=got.height - total["matched"],
    )


def _label(read: list[str], truth: list[str], label: str | None) -> str | None:
    if label:
        require_column(read, f"{label}_predicted", _READING)
        return require_column(truth, label, _TRUTH)
    predicted = [name.removesuffix("_predicted") for name in read if name.endswith("_predicted")]
    shared = next((name for name in predicted if find_column(truth, name)), None)
    if predicted and not shared:
        warn("truth-without-acts", "the truth has no column {name}, so acts are not scored", name=predicted[0])
    return shared


def _rows(table: pl.DataFrame, label: str | None, where: Message) -> pl.DataFrame:
    require_column(table.columns, "text", where)

    def tidy(name: str | None) -> pl.Expr:
        if not name or not (found := find_column(table.columns, name)):
            return pl.lit(None, pl.String)
        return pl.col(found).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)

    return table.select(
        page=tidy("page").forward_fill(),
        dialogue=tidy("dialogue").forward_fill(),
        speaker=tidy("speaker"),
        text=tidy("text").str.replace_all("[’‘]", "'"),
        act=tidy(label).str.to_lowercase(),
    ).drop_nulls("text")


def _parts(wanted: pl.DataFrame, got: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The two tables in pieces that are aligned apart: by their pages' names if they share any, else whole."""
    true_pages, read_pages = (dict.fromkeys(table["page"].drop_nulls()) for table in (wanted, got))
    if not true_pages.keys() & read_pages.keys():
        yield wanted, got
        return
    if unread := [page for page in true_pages if page not in read_pages]:
        warn(
            "truth-pages-missed",
            "the reading has no rows for {n:page|pages} of the truth, such as {page}; they count as missed",
            n=len(unread),
            page=unread[0],
        )
    # A turn may run over a page break, so the pages of one true dialogue stay together.
    part_of = {page: ("dialogue", name) for page, name in wanted.select("page", "dialogue").rows() if name}
    parts: defaultdict[object, tuple[list[pl.DataFrame], list[pl.DataFrame]]] = defaultdict(lambda: ([], []))
    true_rows, read_rows = (table.partition_by("page", as_dict=True) for table in (wanted, got))
    for key in true_rows | read_rows:
        for pieces, rows in zip(parts[part_of.get(key[0], key)], (true_rows, read_rows), strict=True):
            pieces.append(rows.get(key, got.clear()))
    for true_pieces, read_pieces in parts.values():
        yield pl.concat(true_pieces), pl.concat(read_pieces)


def _cuts(wanted: list[str], got: list[str]) -> list[tuple[int, int]]:
    """Places in both lists, from the starts to the ends. Aligning letters takes time by the square of their number.

    A cut lies between two utterances that were read without a fault, where the alignment is beyond doubt.
    """
    cuts = [(0, 0)]
    for block in Levenshtein.opcodes(wanted, got) if len(wanted) > _ROWS_ALIGNED_AT_ONCE else ():
        first = max(block.src_start + 1, cuts[-1][0] + _ROWS_ALIGNED_AT_ONCE)
        for at in range(first, block.src_end, _ROWS_ALIGNED_AT_ONCE) if block.tag == "equal" else ():
            if min(len(wanted[at - 1]), len(wanted[at])) >= _ANCHOR_LETTERS:
                cuts.append((at, at - block.src_start + block.dest_start))
    return [*cuts, (len(wanted), len(got))]


def _count(wanted: pl.DataFrame, got: pl.DataFrame) -> dict[str, int]:
    true_text, read_text = (" ".join(table["text"]) for table in (wanted, got))
    true_words = true_text.split()
    matches, boundaries = _align(wanted["text"].to_list(), got["text"].to_list())
    true_at, read_at = (pl.Series(list(side), dtype=pl.UInt32) for side in (matches.keys(), matches.values()))
    return {
        "letters": len(true_text),
        "letter_errors": Levenshtein.distance(true_text, read_text, score_hint=len(true_text) // 50),
        "words": len(true_words),
        "word_errors": Levenshtein.distance(true_words, read_text.split(), score_hint=len(true_words) // 20),
        "boundaries": boundaries,
        "matched": len(matches),
        **{name: int((wanted[name].gather(true_at) == got[name].gather(read_at)).sum()) for name in ("act", "speaker")},
    }


def _align(wanted: list[str], got: list[str]) -> tuple[dict[int, int], int]:
    """Which read utterance stands for each true one, and how many utterances start in the right place."""
    true_text, read_text = ("".join(_START + text for text in texts) for texts in (wanted, got))
    blocks = Levenshtein.opcodes(true_text, read_text, score_hint=len(true_text) // 50)
    paired = [block for block in blocks if block.tag in ("equal", "replace")]
    if not paired:
        return {}, 0
    true_at = np.concatenate([np.arange(block.src_start, block.src_end) for block in paired])
    read_at = np.concatenate([np.arange(block.dest_start, block.dest_end) for block in paired])
    true_lengths, read_lengths = (np.array([len(text) + 1 for text in texts]) for texts in (wanted, got))
    true_owner = np.repeat(np.arange(len(wanted)), true_lengths)[true_at]
    read_owner = np.repeat(np.arange(len(got)), read_lengths)[read_at]
    boundaries = sum(
        true_text[a] == _START == read_text[b] for a, b in zip(true_at.tolist(), read_at.tolist(), strict=True)
    )

    pairs, shared = np.unique(true_owner * len(got) + read_owner, return_counts=True)
    matches: dict[int, int] = {}
    taken = set()
    for index in np.argsort(-shared, kind="stable"):
        true, read = divmod(int(pairs[index]), len(got))
        if 2 * shared[index] >= true_lengths[true] and true not in matches and read not in taken:
            matches[true] = read
            taken.add(read)
    return matches, boundaries
