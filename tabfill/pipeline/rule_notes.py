"""A profile's conditions and rules in words, under the name of each column."""

from collections import defaultdict

from tabfill.checkpoint.manifest import Profile
from tabfill.columns.rules.equations import Formula
from tabfill.columns.rules.stated import parse_stated
from tabfill.columns.rules.structural import describe_conditions
from tabfill.errors import listed, quoted
from tabfill.options import find_column
from tabfill.pipeline.plan import is_left_as_ticked

MOST_CONDITIONS_SHOWN = 3


def all_conditions(profile: Profile) -> dict[str, list[str]]:
    conditions = describe_conditions(profile.schema.structural, profile.schema.used)
    for name, _, condition in (entry.partition("=") for entry in profile.modelling.not_applicable):
        conditions.setdefault(find_column(name.strip(), profile.schema.names), []).insert(0, condition.strip())
    return conditions


def rule_notes(profile: Profile) -> dict[str, list[str]]:
    used, notes = profile.schema.used, defaultdict[str, list[str]](list)
    names = [column.name for column in used]
    for vocabulary in profile.schema.vocabularies:
        notes[vocabulary.column].append(vocabulary.describe())
    for name in profile.filled_down:
        notes[name].append("filled down from the row above")
    for name, value in profile.modelling.constants.items():
        notes[find_column(name, profile.schema.names)].append(f"filled with {quoted(value)}")
    for column in used:
        if is_left_as_ticked(profile, column):
            notes[column.name].append("a tick box: its blanks stay")
    for name, conditions in all_conditions(profile).items():
        more = " or in other cases" if len(conditions) > MOST_CONDITIONS_SHOWN else ""
        notes[name].append(f"does not apply where {' or '.join(conditions[:MOST_CONDITIONS_SHOWN])}{more}")
    for rule in parse_stated(profile.modelling, used).rules:
        for place in rule.members:
            notes[names[place]].append(f"keeps {rule.text}")
    # Of several relations for a column, the first is the best.
    for target, relation in {relation.target: relation for relation in reversed(profile.relations)}.items():
        terms = relation.equation if isinstance(relation, Formula) else ()
        whole = [-term.factor for term in terms if not term.columns and all(len(one.columns) < 2 for one in terms)]
        verb = f"makes {whole[0]:g} with" if whole else relation.verb
        notes[names[target]].append(f"{verb} {listed(names[source] for source in relation.sources)}")
    if profile.constraints:
        for place, name in enumerate(names):
            if uppers := [names[order.upper] for order in profile.constraints.orders if order.lower == place]:
                notes[name].append(f"at most {listed(uppers)}")
        groups = [(group.members, "one-hot with") for group in profile.constraints.one_hot]
        for members, words in groups + [
            (tuple(twins.members), "a near copy of") for twins in profile.constraints.twins
        ]:
            for place in members:
                notes[names[place]].append(
                    f"{words} {listed((names[other] for other in members if other != place), 3)}"
                )
    return notes
