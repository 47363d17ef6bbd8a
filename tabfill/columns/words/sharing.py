"""Which words of a text column are so widely shared that they single nobody out."""

import polars as pl

from tabfill.columns import people
from tabfill.columns.identifiers import name_words, names_a_code
from tabfill.columns.text import fold, spread_out
from tabfill.columns.words.vocabulary import NO_WORD, split_words

LEAST_VALUES = 10
LEAST_WORDINGS = 4
"""Values that differ in more than their digits, unlike ids with a prefix or the houses of one street."""
FEW_NAMES, LEAST_NAMES = 0.02, 20
"""A column called just name is of things if so few values look like people. Its words must still outnumber a family."""
MOST_CANDIDATES = 1000


def is_wordy(name: str, text: pl.Series) -> bool:
    """Whether a text column holds words, unlike ids and addresses."""
    examples = spread_out(text.drop_nulls(), 300).cast(pl.String).unique()
    has_words = examples.str.replace_all(NO_WORD, "").str.contains(r"\p{L}{3}|\p{Lo}")
    return has_words.sum() > len(examples) / 2 and not names_a_code(name) and not people.have_personal_shape(examples)


def shared_words(name: str, values: pl.Series, owners: list[pl.Series]) -> pl.DataFrame:
    """Each `row` and `word` among distinct values. `owners` are the people that each value's row is about."""
    share, is_name = people.share_of_names(spread_out(values, 1000)), name_words(name) == ["name"]
    are_people = share > FEW_NAMES if is_name else share > people.LEAST_GIVEN_NAMES or people.names_people(name, values)
    if are_people:
        found, least = split_words(values).filter(pl.col("word").is_in(people.TITLES)), LEAST_VALUES
    else:
        found, least = split_words(people.without_people(values)), LEAST_NAMES if is_name else LEAST_VALUES
    wordings = fold(values).str.replace_all(r"[\d\W]+", "")
    keys = {f"owner {place}": owner for place, owner in enumerate(owners)}
    facts = pl.DataFrame({"wording": wordings, **keys}).with_row_index("row")
    counts = found.unique().join(facts, on="row").group_by("word").agg(pl.all().n_unique())
    shared = counts.filter(pl.col("wording") >= LEAST_WORDINGS, pl.col("row") >= least)
    for key, owner in keys.items():
        shared = shared.filter(pl.col(key) >= min(LEAST_VALUES, owner.n_unique() // 2 + 1))
    commonest = shared.sort("row", "word", descending=True).head(MOST_CANDIDATES)
    return found.join(commonest, on="word", how="semi")
