"""The table under every index of a store is held to a dictionary."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from erbench.algorithms.disk_index.storage import directory, sorted_table, tiered_table
from erbench.algorithms.disk_index.store import temporary_store

# Words whose bytes end in zeros, or that would be negative with a sign, try the order that Python and NumPy must share.
WORDS = [0, 1, 255, 256, 2**32, 2**56, 2**63 - 1, 2**63, 2**64 - 256, 2**64 - 1]
keys = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(WORDS)), max_size=40)


def as_array(rows, width):
    return np.array(rows, np.uint64).reshape(-1, width)


def test_a_table_does_what_a_dictionary_does(tmp_path, monkeypatch):
    monkeypatch.setattr(sorted_table, "PAGE_BYTES", 3 * 24)
    monkeypatch.setattr(sorted_table, "_PAGES_AT_ONCE", 2)
    monkeypatch.setattr(directory, "_MOST_IN_A_LEAF", 3)
    monkeypatch.setattr(sorted_table, "_MOST_KEYS_LISTED", 10)
    monkeypatch.setattr(tiered_table, "_MOST_RECENT", 12)

    @settings(max_examples=60)
    @given(steps=st.lists(st.tuples(st.booleans(), keys, keys), min_size=1, max_size=6))
    def check(steps):
        table.clear()
        plain = {}
        for step, (deletes, changed, wanted) in enumerate(steps):
            if deletes and step:
                table.delete(as_array(changed, 2))
                plain = {key: value for key, value in plain.items() if key not in changed}
            else:
                table.put(as_array([(*key, step) for key in changed], 3))
                plain |= dict.fromkeys(changed, step)
            assert {(one, other): value for rows in table for one, other, value in rows.tolist()} == plain
            found = dict(zip(*(part.tolist() for part in table.find(as_array(wanted, 2))), strict=True))
            assert found == {at: [*key, plain[key]] for at, key in enumerate(wanted) if key in plain}
            words = [word for word, _ in wanted[:4]]
            under = sorted([*key, value] for key, value in plain.items() if key[0] in words)
            assert table.under(np.array(words, np.uint64)).tolist() == under

    with temporary_store(tmp_path) as store:
        table = store.table("rows", 3)
        check()
