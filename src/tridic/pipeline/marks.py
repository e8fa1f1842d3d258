"""What to tell the user of a file's review marks."""

from tridic.messages import Message
from tridic.models.label import Label

_MOST_OF_A_FILE = 0.5


def describe_marks(name: str, label: Label, precision: float, rows: int, marked: int, unlike: int) -> list[Message]:
    """`unlike` of the `marked` rows are unlike the training rows."""
    share = marked / max(rows, 1)
    said = [
        Message(
            "marked-for-review",
            "{name}: {n:,} rows ({share:.1%}) are marked for review.",
            name=name,
            n=marked,
            share=share,
        )
    ]
    if unlike:
        said.append(
            Message(
                "marked-as-unlike",
                "{name}: {n:,} of them are unlike the training rows, and may belong to no class; --explain says which.",
                name=name,
                n=unlike,
            )
        )
    if share > _MOST_OF_A_FILE and 2 * unlike < marked:
        said.append(_meaning_of_marks(name, label, precision))
    return said


def _meaning_of_marks(name: str, label: Label, precision: float) -> Message:
    if not label.calibration.precisions:
        return Message(
            "marks-unmeasured",
            "{name}: too few labelled rows to measure how often the model is right, so no precision can be promised "
            "and every row is marked. Label some rows, and train again.",
            name=name,
        )
    if (best := max(label.calibration.precisions)) < precision:
        return Message(
            "marks-out-of-reach",
            "{name}: the {n:,} held-out rows cannot show a precision of {precision:.1%}, only {best:.1%}, so every row "
            "is marked; {accuracy:.0%} of those rows were right. Ask for less, or label more rows.",
            name=name,
            n=label.held_out_rows,
            precision=precision,
            best=int(best * 1000) / 1000,
            accuracy=label.held_out_accuracy,
        )
    return Message(
        "marks-not-errors",
        "{name}: a mark does not mean wrong, only not sure enough for a precision of {precision:.1%}; {accuracy:.0%} "
        "of all held-out rows were right. Ask for less, or label more rows, to get fewer marks.",
        name=name,
        precision=precision,
        accuracy=label.held_out_accuracy,
    )
