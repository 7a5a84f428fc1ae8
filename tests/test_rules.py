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
