import pytest

import erbench
from answers import groups


def test_scalars_are_read_as_written(write):
    rules = write("rules.yaml", "id: no\nalso_missing: [0000, 1.10, null]\nfeatures:\n  2020: [on]\n")
    data = write("in.csv", "no,on\n1,0000\n2,0000\n3,0\n4,0\n5,1.10\n6,1.10\n7,1.1\n8,1.1\n")
    assert groups(erbench.resolve(data, rules).table) == [["3", "4"], ["7", "8"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_rule_file_from_windows(encoding, write):
    rules = write("rules.yaml", "features:\r\n  név: [név]\r\n".encode(encoding))
    assert erbench.load_rules(rules).columns == ("név",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "rules need a section"),
        ("id: x", "features: this section is needed"),
        ("featurs: {a: [a]}", "Did you mean 'features'"),
        ("features: [a, b]", "features: expected `name: value` pairs"),
        ("features: {a: []}", "features.a: it is empty"),
        ("features:\n  a:\n", "features.a: it is empty"),
        ("features: {a: [{digit: b}]}", "features.a: 'digit' is not a condition. Did you mean 'digits'"),
        ("features: {a: [{exact: b, digits: c}]}", "its own braces"),
        ("features: {a: [[[b]]]}", "features.a: expected one name"),
        ("features:\n  a: [a]\n  a: [b]\n", "line 3: 'a' stands twice"),
        ("features:\n\ta: [a]\n", "line 2"),
        ("features: {a: {when: [b], key: [c]}}", "or matches would be lost"),
        ("combine: {x: [a, {opt: b}]}\nfeatures: {a: [x]}", "combine.x: a part is"),
        ("combine: {x: [a, b], y: [x, c]}\nfeatures: {a: [y]}", "combine.y: 'x' is itself combined"),
        ("features: {a: [{levenshtein: b}]}", "features.a: `levenshtein` needs `max`"),
        ("features: {a: [{levenshtein: b, max: 1.5}]}", "features.a.max: expected a whole number"),
        ("features: {a: [{levenshtein: b, c, max: 1}]}", "several columns in brackets"),
        ("features: {a: [{levenshtein: b, max: 3, index: deletion}]}", "at most 2 edits"),
        ("features: {a: [{jaccard: b, min: 80}]}", "features.a.min: .*less than or equal to 1"),
        ("features: {a: [{jaccard: b, min: 0.8, token: 3}]}", "Did you mean 'tokens'"),
        ("features: {a: [{jaro_winkler: b, min: 0}]}", "features.a.min: it is too small"),
        ("features: {a: [{within: b}]}", "`within` needs `max`"),
        ("features: {a: [{within: b, max: -1}]}", "`max` is '-1'. Write a plain number"),
        ("features: {a: [{within: b, max: '1,500'}]}", "`max` is '1,500'"),
        ("features: {a: [{within: b, max: 1, format: DD/MM/YYYY, decimal: .}]}", "Keep one"),
        ("features: {a: [{near: [b, c], km: 500 m}]}", "`km` is '500 m'"),
        ("features: {a: [{near: b, km: 1}]}", "takes a latitude and a longitude"),
        ("features: {a: [{near: [[b, c], [d, e]], km: 1}]}", "make each a pair under `combine`"),
        ('features: {a: [b]}\nderive: {b: [c, fold_accents, {split: "\\n"}]}', "`split` must be the first"),
        ("features: {a: [{not_different: b}]}", "only narrows a feature"),
        ("features: {a: [{date: b, format: '%d/%m'}]}", "does not give a day, a month and a year"),
        ("features: {a: [{bayes: b, entities: 0.4, min: 0.2}]}", "neither a count.*nor a share"),
        ("features: {a: [{bayes: b, entities: 90%, min: 0.6}]}", "features.a.*no pair could match"),
        (
            "features: {a: [{bayes: [{of: b, equal: 1, levels: [{jaccard: 1, chance: 1}]}], entities: 9, min: 1}]}",
            "more than 1",
        ),
        ("features: {a: [{python: 'nowhere:Mine'}]}", "features.a: Cannot load 'nowhere:Mine'"),
        ("features: {a: [{python: 'json:JSONDecoder'}]}", "has no function 'values'"),
        ("features: {a: [{levenshtein: b, max: 1}]}\noverlap: [a]", "overlap: 'a' is not decisive"),
        ("features: {abc: [b]}\noverlap: [abd]", "Did you mean 'abc'"),
        ("features: {a: [b]}\nderive: {b: [c, {extract: '(?<=x)y'}]}", "derive.b: .* is not a regular expression"),
        ("features: {a: [b]}\nderive: {b: [c, {replace: x, with: $1}]}", "uses group 1"),
        ("features: {a: [b]}\nderive: {b: [c, fold_accent]}", "Did you mean 'fold_accents'"),
        ("features: {a: [b]}\nderive: {b: [c, {lookup: {x: y, X: z}}]}", "into both 'y' and 'z'"),
        ("features: {a: [b]}\nderive: {b: [c, {lookup: gone.csv}]}", "derive.b: .*gone.csv: there is no such file"),
        ("features: {a: [b]}\nmerge: {b: longst}", "merge.b: .*Did you mean 'longest'"),
        ("features: {a: [" + "[a, b], " * 9 + "]}", "512 tuples, and the limit is 256"),
    ],
)
def test_a_bad_rule_file_names_the_setting(text, message, write):
    with pytest.raises(erbench.InputError, match=f"rules.yaml.*{message}"):
        erbench.load_rules(write("rules.yaml", text))


def test_a_mapped_column_must_exist(write):
    rules = {"sources": {"in": {"name": "Fulname"}}, "features": {"name": ["name"]}}
    with pytest.raises(erbench.InputError, match=r"`sources.in.name` names. Did you mean 'FullName'"):
        erbench.resolve(write("in.csv", "id,FullName\n"), rules)
