import numpy as np
import polars as pl
import pytest

import tridic
from tridic.messages import collect_notices
from tridic.tables.giveaways import giveaways

RANDOM = np.random.default_rng(0)
WORDS = ["kdy", "kde", "jak", "balík", "cena", "kniha", "objednávka", "prosím", "děkuji", "zásilka", "karta"]
ROWS = pl.DataFrame(
    {
        "dotaz": [" ".join(RANDOM.choice(WORDS, 8)) for _ in range(180)],
        "tým": ["platba", "doprava", "reklamace"] * 60,
    }
)
TEAM, NUMBER = pl.col("tým"), pl.int_range(pl.len())
CLERK = TEAM.replace({"platba": "paní Nová", "doprava": "pan Starý", "reklamace": "pan Malý"})


@pytest.mark.parametrize(
    ("column", "gives_away"),
    [
        (CLERK, True),
        (CLERK + (NUMBER % 4).cast(pl.String), True),
        (pl.when(NUMBER == 0).then(pl.lit("pan Malý")).otherwise(CLERK), True),
        (pl.when(TEAM != "platba").then(CLERK), True),
        (pl.format("předáno: {} č. {}", TEAM, NUMBER), True),
        (pl.when(NUMBER % 4 == 0).then(pl.lit("paní Nová")).otherwise(CLERK), False),
        (pl.format("zákazník {}", NUMBER), False),
        (pl.format("zákazník {}", NUMBER % 90), False),
    ],
)
def test_finds_a_column_that_fixes_the_label(column, gives_away):
    rows = ROWS.with_columns(další=column)
    assert giveaways(rows, ["dotaz", "další"], rows.select("tým")) == ["další"] * gives_away


def test_the_main_text_stays_however_easy_the_task():
    rows = ROWS.with_columns(dotaz="dotaz na oddělení " + TEAM, město=pl.Series(["Brno", "Praha"] * 90))
    assert giveaways(rows, ["dotaz", "město"], rows.select("tým")) == []


def test_train_leaves_it_out_and_says_so_unless_it_is_named():
    rows = ROWS.with_columns(vyřídil=CLERK, tým_predicted=TEAM.shuffle(seed=0))
    with collect_notices() as notices:
        model = tridic.train(rows, "tým")
    assert model.roles.text == ("dotaz",)
    assert model.labels["tým"].held_out_accuracy < 0.5
    assert [n.values["names"] for n in notices if n.code == "giveaway-left-out"] == [["vyřídil", "tým_predicted"]]
    assert tridic.train(rows, "tým", text=["dotaz", "vyřídil"]).labels["tým"].held_out_accuracy == 1
