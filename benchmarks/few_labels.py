"""Starting with few labels or none, and the promise of --precision. Name the tables to print; by default, all."""

import logging
from statistics import mean

import polars as pl
from tasks import argument_parser, print_table

import tridic

LABELS = {"sib200_cs": "label", "ag_news": "label", "banking77": "label", "clinc": "intent", "facebook_cs": "label"}
CZECH_NAMES = {
    "science/technology": "věda a technika",
    "travel": "cestování",
    "politics": "politika",
    "sports": "sport",
    "health": "zdraví",
    "entertainment": "zábava",
    "geography": "zeměpis",
}
OUT_OF_SCOPE = "oos"


def read(arguments, name, part):
    rows = tridic.read_table(arguments.data / name / f"{part}.csv.gz").select("text", label=LABELS.get(name, "intent"))
    return rows.with_columns(pl.col("label").replace(CZECH_NAMES))


def in_scope(rows):
    return rows.filter(pl.col("label") != OUT_OF_SCOPE)


def percent(flags):
    return 100 * (flags.mean() or 0)


def right(answers):
    return answers["label"].eq_missing(answers["label_predicted"])


def few_rows(arguments):
    """Test accuracy from 8 rows a class, over three draws."""
    scores = {"Without word vectors": [], "Default": []}
    for name in LABELS:
        train, test = read(arguments, name, "train"), in_scope(read(arguments, name, "test"))
        shuffled = (train.sample(fraction=1, shuffle=True, seed=seed) for seed in range(3))
        draws = [rows.group_by("label", maintain_order=True).head(8) for rows in shuffled]
        for found, settings in zip(scores.values(), [{"meaning_weight": 0}, {}], strict=True):
            models = (tridic.train(draw, "label", text="text", settings=settings) for draw in draws)
            found.append(mean(percent(right(model.predict(test))) for model in models))
    rows = [[way, *(f"{score:.1f}" for score in [*found, mean(found)])] for way, found in scores.items()]
    print_table(["8 rows a class", *LABELS, "Mean"], rows)


def class_names(arguments):
    """Test accuracy from the classes' names and the training rows' text."""
    names, scores = list(LABELS)[:4], []
    for name in names:
        train, test = read(arguments, name, "train"), in_scope(read(arguments, name, "test"))
        classes = train["label"].unique().sort().to_list()
        model = tridic.train(train.select("text"), "label", text="text", classes=classes, model=arguments.model)
        scores.append(percent(right(model.predict(test))))
    print_table(["Names only", *names, "Mean"], [[arguments.model, *(f"{x:.1f}" for x in [*scores, mean(scores)])]])


def out_of_scope(arguments):
    """What --precision 0.95 marks in a test that has rows of no class."""
    rows = []
    for name, dev in [("clinc", None), ("clinc", "val"), ("banking77_oos", None), ("hint3_curekart", None)]:
        model = tridic.train(
            read(arguments, name, "train"), "label", text="text", dev=dev and read(arguments, name, dev)
        )
        answers = model.predict(read(arguments, name, "test"), precision=0.95)
        foreign, marked = ~answers["label"].is_in(model.labels["label"].classes), answers["label_review"]
        shares = [marked.filter(foreign), marked.filter(~foreign), right(answers).filter(~marked)]
        rows.append([f"{name}, with --dev" if dev else name, *(f"{percent(flags):.1f}" for flags in shares)])
    print_table(["Set", "Out of scope, marked", "In scope, marked", "Unmarked, right"], rows)


def small_data(arguments):
    """How often the rows that --precision 0.9 lets through are right less often than that, in 20 draws."""
    rows, sizes = [], (150, 300, 600)
    for name in ["ag_news", "facebook_cs", "banking77", "clinc"]:
        everything, cells = read(arguments, name, "train"), []
        for size in sizes:
            short, passed = 0, []
            for seed in range(20):
                shuffled = everything.sample(fraction=1, shuffle=True, seed=seed)
                model = tridic.train(shuffled.head(size), "label", text="text", seed=seed)
                answers = model.predict(shuffled.tail(3000), precision=0.9)
                unmarked = ~answers["label_review"]
                short += unmarked.any() and percent(right(answers).filter(unmarked)) < 90
                passed.append(percent(unmarked))
            cells.append(f"{short} short; {mean(passed):.0f}% unmarked")
        rows.append([name, *cells])
    print_table(["Set", *(f"{size} rows" for size in sizes)], rows)


def main():
    tables = {table.__name__: table for table in (few_rows, class_names, out_of_scope, small_data)}
    parser = argument_parser(__doc__)
    parser.add_argument("tables", nargs="*", metavar="|".join(tables))
    parser.add_argument("--model", default="fast", help="For class_names.")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.tables or tables:
        tables[name](arguments)


if __name__ == "__main__":
    main()
