"""The names of the months, in full and cut to three or four letters."""

from collections import defaultdict

_ENGLISH = "january february march april may june july august september october november december"
_OTHERS = (
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "január február március április május június július augusztus szeptember október november december",
)
_IRREGULAR = {"jänner": "jan", "mrz": "mar", "mrt": "mar", "szept": "sep"}

MONTHS = {name[:length]: month for month, name in enumerate(_ENGLISH.split(), 1) for length in (3, 4, None)}
"""The number of the month with each English name."""


def _translations() -> dict[str, str]:
    meanings = defaultdict(set)
    for names in _OTHERS:
        for name, english in zip(names.split(), _ENGLISH.split(), strict=True):
            for length in (3, 4, None):
                meanings[name[:length]].add(english)
    return _IRREGULAR | {
        name: months.pop() for name, months in meanings.items() if len(months) == 1 and name not in MONTHS
    }


IN_ENGLISH = _translations()
"""From German, French, Spanish, Italian, Portuguese, Dutch and Hungarian. `jui` could be two months, and is none."""
