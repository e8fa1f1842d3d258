"""Tables of any size, made from a seed, that no default was chosen on."""

import numpy as np
import polars as pl

from tridic.books.clean.names.words import GIVEN_NAMES

SYLLABLES = [first + second for first in "bcčdhjklmnprřsštvzž" for second in "aáeěiíouy"]
VOCABULARY = 200_000


def labelled_texts(rows, words=12, classes=20, further=0):
    """Words follow Zipf's law, and a fifth of them are shifted by the row's class."""
    random = np.random.default_rng(0)
    syllables = pl.Series(SYLLABLES)
    first, second, third = (syllables[random.integers(len(SYLLABLES), size=VOCABULARY)] for _ in range(3))
    labels = random.integers(classes, size=rows)
    ranks = (VOCABULARY ** random.random((rows, words))).astype(int)
    picks = (ranks + (random.random(ranks.shape) < 0.2) * labels[:, None] * 197) % VOCABULARY
    text = (first + second + third)[picks.ravel()].reshape((rows, words)).arr.join(" ")
    numbers = {f"column {place}": random.integers(1000, size=rows) for place in range(further)}
    return pl.DataFrame({"text": text, "label": labels, **numbers})


def write_catalogue(path, records, titles):
    """Three records of a book, five of an author and sixty of a publisher, each spelt in several ways.

    As in the thesis, four records in five have a description of about 112 words. A third of those are HTML.
    """
    random = np.random.default_rng(0)
    words = titles.str.to_lowercase().str.extract_all(r"\p{L}+").explode().drop_nulls()
    stems = words.filter(words.str.len_chars() > 3).unique().sort().str.to_titlecase()

    def pick(values, count):
        return values.gather(random.integers(len(values), size=count))

    def spelt(*forms, count):
        choice = pl.Series(random.integers(len(forms), size=count))
        return pl.coalesce(pl.when(choice == number).then(pl.format(*form)) for number, form in enumerate(forms))

    books, people, firms = records // 3, records // 5, records // 60
    endings = pl.Series(["", "ák", "ová", "ek", "ský", "íček", "ec", "er"])
    given = pick(pl.Series(sorted(GIVEN_NAMES)).str.to_titlecase(), people)
    surname = pick(stems, people) + pick(endings, people)
    firm = pick(stems, firms) + pick(pl.Series(["", " Praha", "ex", " Media", "ia"]), firms)
    first, second = random.integers(people, size=(2, books))
    digits = random.integers(10, size=(books, 7))
    checks = -(9 + 21 + 8 + 24 + digits @ [3, 1, 3, 1, 3, 1, 3]) % 10
    catalogue = pl.DataFrame(
        {
            "code": pl.Series(digits @ 10 ** np.arange(7, 0, -1) + checks).cast(pl.String).str.zfill(8),
            "title": pick(titles, books) + " " + pick(words, books),
            "given": given.gather(first),
            "surname": surname.gather(first),
            "other": (given + " " + surname).gather(second),
            "firm": pick(firm, books),
        }
    )
    sentences = pl.select(pl.concat_str([pick(words, 200_000) for _ in range(14)], separator=" ") + ".").to_series()
    with path.open("wb") as file:
        for start in range(0, records, 25_000):
            count = min(25_000, records - start)
            parts = [pl.lit(pick(sentences, count)) for _ in range(8)]
            plain, marked = (
                ("{} " * 7 + "{}", *parts),
                ("<p>{} <b>{}</b>&nbsp;{}</p>\n<p>{} {}<br>{} {} {}</p>", *parts),
            )
            batch = catalogue[random.integers(books, size=count)].select(
                isbn=spelt(("97880{}", "code"), ("978-80-{}", "code"), count=count),
                title="title",
                authors=spelt(
                    ("{} {}", "given", "surname"),
                    ("{}, {}", "surname", "given"),
                    ("{}. {} a kol.", pl.col("given").str.head(1), "surname"),
                    ("Mgr. {} {}, {}", "given", "surname", "other"),
                    count=count,
                ),
                publisher=spelt(
                    ("{}", "firm"), ("Nakladatelství {}, s.r.o.", "firm"), ("{} Brno", "firm"), count=count
                ),
                description=pl.when(pl.Series(random.random(count) < 0.8)).then(
                    spelt(plain, plain, marked, count=count)
                ),
                source=pick(pl.Series([f"shop {number}" for number in range(10)]), count),
            )
            batch.write_csv(file, include_header=start == 0)
