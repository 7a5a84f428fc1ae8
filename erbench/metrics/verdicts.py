"""The words in which people say whether a pair is a match."""

import re

import polars as pl

from erbench.values.folding import without_accents
from erbench.values.missing import Markers
from erbench.values.text_column import TextColumn

_YES = (
    "1,+1,1.0,true,t,yes,y,match,matched,matches,same,duplicate,dup,dupe,positive,accept,accepted,confirmed,correct,✓,✔"
)
_NO = "0,0.0,-1,-1.0,false,f,no,n,non match,nonmatch,no match,not match,not a match,not matched,unmatched,mismatch"
_NO += (
    ",different,distinct,not same,not the same,not duplicate,not a duplicate,non duplicate,negative,reject,rejected,✗,✘"
)
# Yes, no, true and false as spreadsheets write them in other languages.
_YES += ",ja,wahr,waar,oui,vrai,si,sim,vero,verdadero,verdadeiro,igen,igaz,tak,prawda,да,истина,是,はい"
_NO += ",nein,nee,falsch,onwaar,non,faux,nao,falso,nem,hamis,nie,falsz,нет,ложь,否,いいえ"
_UNSURE = "unsure,not sure,uncertain,unclear,undecided,maybe,skip,skipped,todo,pending"
_MEANINGS = dict.fromkeys(_YES.split(","), "yes") | dict.fromkeys(_NO.split(","), "no")
_MEANINGS |= dict.fromkeys(_UNSURE.split(","), "unsure")

VERDICT_NAME = re.compile(
    r"match(es|ed)?|label|verdict|decision|judge?ment|answer|same|dup(e|licate)?|truth|gold|target|class|outcome|y"
)
"""A word in a column's name that says that it holds verdicts."""
OPPOSITE_NAME = re.compile(
    r"no|non|not|nonmatch|mismatch|unmatched|different|differs?|distinct|reject(ed)?|wrong|false"
)
"""A word in a column's name under which a yes may mean that the pair is no match."""


def verdicts_of(cells: pl.Series) -> pl.Series:
    """For each cell `yes`, `no` or `unsure`, or null where it is no verdict. A missing cell is unsure.

    >>> verdicts_of(pl.Series(["TRUE", "Not_a_match", "?", "0.7"])).to_list()
    ['yes', 'no', 'unsure', None]
    """
    texts = pl.Series(TextColumn(cells, Markers()).texts()).fill_null("unsure")
    words = without_accents(texts).str.to_lowercase().str.replace_all(r"\b[-_\s]+\b|_", " ")
    return words.replace_strict(_MEANINGS, default=None, return_dtype=pl.String)
