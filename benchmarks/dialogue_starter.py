"""The dialogue starter on public test sets, beside the share of their commonest act."""

from pathlib import Path

import polars as pl
from tasks import argument_parser

from tridic.dialogue.starter import load_starter

# The starter's act, and the set's own acts that it stands for. oasis has one act for both kinds of question.
MAPPINGS = {
    "swda": {
        "statement": "sd sv ^q no h ^2 t1 t3 bf",
        "yes_no_question": "qy qy^d ^g qrr",
        "open_question": "qw qo qw^d qh br",
        "request": "ad",
        "offer": "oo_co_cc",
        "agreement": "aa ny na aap_am",
        "disagreement": "nn ar ng arp_nd",
        "backchannel": "b bk bh b^m bd",
        "reaction": "ba",
        "thanks": "ft",
        "apology": "fa",
        "greeting": "fp",
        "goodbye": "fc",
        "fragment": '% ^h fo_o_fw_"_by_bc',
    },
    "oasis": {
        "statement": "inform answ answElab expressOpinion refer expressPossibility raiseIssue expressWish correct "
        "complete informDisc informCont correctSelf selfTalk",
        "question": "reqInfo reqDirect",
        "request": "direct directElab suggest hold reqModal",
        "offer": "offer informIntent informIntent-hold",
        "agreement": "accept confirm",
        "disagreement": "negate refuse",
        "backchannel": "ackn backch echo init",
        "reaction": "appreciate exclaim",
        "thanks": "thank thank-identifySelf",
        "apology": "expressRegret expressRegret-inform pardon",
        "greeting": "greet identifySelf",
        "goodbye": "bye",
    },
    "maptask": {
        "statement": "explain clarify reply_w",
        "yes_no_question": "check align query_yn",
        "open_question": "query_w",
        "request": "instruct",
        "agreement": "reply_y",
        "disagreement": "reply_n",
        "backchannel": "acknowledge ready",
    },
    "restaurant_cs": {
        "statement": "inform inform_no_match inform_only_match",
        "yes_no_question": "?select ?confirm",
        "open_question": "?request",
        "offer": "?reqmore",
        "goodbye": "goodbye",
    },
}


def accuracy(table: pl.DataFrame, one_question: bool) -> float:
    predicted = load_starter().predict(table)["act_predicted"]
    if one_question:
        predicted = predicted.str.replace(".*_question", "question")
    return 100 * (predicted == table["act"]).fill_null(False).mean()


def main(data: Path) -> None:
    print("| Test set | Utterances | Commonest act % | Starter % | Without punctuation % |\n|---|---|---|---|---|")
    for name, mapping in MAPPINGS.items():
        acts = {own: act for act, owns in mapping.items() for own in owns.split()}
        table = pl.read_csv(data / name / "test.csv.gz", infer_schema=False).with_columns(pl.col("act").replace(acts))
        if "dialogue" not in table.columns:  # Its utterances have nothing to do with each other.
            table = table.with_columns(dialogue=pl.int_range(pl.len()).cast(pl.String))
        plain = table.with_columns(pl.col("text").str.replace_all(r"[.,?!]", "").str.to_lowercase())
        commonest = 100 * table["act"].value_counts()["count"].max() / table.height
        scores = " | ".join(f"{accuracy(rows, 'question' in mapping):.1f}" for rows in (table, plain))
        print(f"| {name} | {table.height:,} | {commonest:.1f} | {scores} |")


if __name__ == "__main__":
    main(argument_parser(__doc__).parse_args().data)
