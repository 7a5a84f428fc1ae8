"""Full names of which no two are equal, for measuring an index of similar texts."""

from importlib import import_module

import numpy as np
import polars as pl
from faker.providers.person import en_US

from erbench.errors import InputError
from erbench.generators.rng import Rng

_LOCALES = (
    "cs_CZ da_DK de_AT de_CH de_DE en_GB en_IE en_IN en_NZ en_US es_ES es_MX et_EE fi_FI fr_FR hr_HR hu_HU id_ID it_IT "
    "nl_BE nl_NL no_NO pl_PL pt_PT ro_RO sl_SI sv_SE tr_TR"
)
MOST_NAMES = 5_000_000


def distinct_names(records: int, seed: int) -> pl.DataFrame:
    """Return so many different names, in the columns `id` and `name`.

    Each is an American given name, drawn by its frequency, and any of Faker's family names of 28 locales. Only those in
    ASCII letters are taken, since DuckDB's measures count bytes.

    >>> len(distinct_names(1000, seed=0)["name"].unique())
    1000
    """
    if records > MOST_NAMES:
        raise InputError(f"records: there are at most {MOST_NAMES:,} distinct names.")
    given = {**en_US.Provider.first_names_female, **en_US.Provider.first_names_male}
    providers = (import_module(f"faker.providers.person.{locale}").Provider for locale in _LOCALES.split())
    family = sorted(
        {name.title() for provider in providers for name in provider.last_names if name.isascii() and name.isalpha()}
    )
    rng = Rng(seed, np.arange(4 * records + 100))  # enough to leave `records` when the repeats are gone
    firsts = pl.Series(list(given)).gather(rng.weighted(list(given.values()), "given name"))
    names = firsts + " " + pl.Series(family).gather(rng.below(len(family), "family name"))
    return pl.DataFrame({"id": np.arange(1, records + 1), "name": names.unique(maintain_order=True)[:records]})
