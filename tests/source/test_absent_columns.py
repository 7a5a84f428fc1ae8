"""A source may lack a column, but not misspell it."""

import pytest

import erbench

RULES = {"features": {"mail": ["email"], "name": ["first_name", "last_name"], "phone": ["phone1"]}}
CRM = "id,email,emails,first_name,last_name,phone1\n1,eva@kiss.example,,Eva,Kiss,555\n"


@pytest.mark.parametrize("heading", ["emial", "E-Mail", "e_mail", "mail"])
def test_a_misspelt_column_is_refused_until_the_rules_say_what_it_is(heading, write, tmp_path):
    files = [write("crm.csv", CRM), write("shop.csv", f"id,{heading},phone1\n2,eva@kiss.example,777\n")]
    refusal = f"shop.csv: there is no column 'email', but there is '{heading}'"
    with pytest.raises(erbench.InputError, match=refusal):
        erbench.resolve(files, RULES)
    erbench.add(tmp_path / "store", files[0], rules=RULES)
    with pytest.raises(erbench.InputError, match=refusal):
        erbench.add(tmp_path / "store", files[1])
    for name, entities in ((heading, 1), ("", 2)):
        rules = RULES | {"sources": {"shop": {"email": name}}}
        assert erbench.resolve(files, rules, merged=tmp_path / "merged.csv").summary.entities == entities


@pytest.mark.parametrize("heading", ["emails", "last_name", "phone2", "town"])
def test_a_column_that_is_surely_another(heading, write):
    files = [write("crm.csv", CRM), write("shop.csv", f"id,{heading}\n2,555\n")]
    assert erbench.resolve(files, RULES).summary.entities == 2
