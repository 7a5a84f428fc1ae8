import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from erbench.values.folding import LONGEST_TEXT, _words_of_any_script, as_words

ASCII = st.text(st.characters(max_codepoint=127), max_size=12)


@given(st.lists(st.none() | ASCII | st.text("aZ é\t-\u200b\uff21", max_size=6) | st.just("a " * LONGEST_TEXT + "é")))
def test_the_kernel_for_ascii_gives_the_words_of_the_patterns(texts):
    cells = pl.Series("cells", texts, pl.String)
    assert as_words(cells).equals(_words_of_any_script(cells), check_names=True)
