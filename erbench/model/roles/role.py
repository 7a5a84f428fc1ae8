"""The roles that a column can have."""

from typing import Literal, get_args

Role = Literal[
    "given_name", "middle_name", "family_name", "full_name", "name_suffix", "gender",
    "birth_date", "birth_year", "birth_month", "birth_day", "age", "personal_number",
    "organisation", "address", "house", "unit", "town", "postcode", "region", "latitude", "longitude", "phone", "mail",
    "title", "model_code", "variant", "container", "year", "text",
    "document_number", "event_date", "amount",
    "code", "date", "other", "bookkeeping",
]  # fmt: skip
ROLES: tuple[Role, ...] = get_args(Role)

PERSONAL_NAMES: frozenset[Role] = frozenset({"given_name", "family_name", "full_name"})
DATED: tuple[Role, ...] = "birth_date", "event_date", "date"
