"""Settings as a run records them: runs get published, and an option may be a credential."""

import re
import secrets
from contextlib import suppress
from functools import cache
from typing import Any

from erbench.core.process import cache_folder
from erbench.core.provenance import digest_of
from erbench.errors import InputError, without_passwords
from erbench.tables import replacing

_SECRET = re.compile("secret|password|credential|(access|account|api).?key", re.IGNORECASE)
_TOKEN = re.compile("token(?!i[sz])", re.IGNORECASE)


def without_secrets(value: Any, name: str = "") -> Any:
    """A setting in which a salted digest stands for each secret, so that runs with different secrets still differ."""
    is_token = _TOKEN.search(name) and not isinstance(value, int | float)  # a number counts tokens
    if is_token or _SECRET.search(name) or (isinstance(value, str) and without_passwords(value) != value):
        return f"(hidden {digest_of(_salt(), value)[:8]})"
    if isinstance(value, dict):
        return {key: without_secrets(inner, str(key)) for key, inner in value.items()}
    return [without_secrets(inner) for inner in value] if isinstance(value, list) else value


@cache
def _salt() -> str:
    """Without it, nobody can test a guess against a digest. If it cannot be kept, runs with a secret do not resume."""
    file, salt = cache_folder() / "salt", secrets.token_hex()
    with suppress(OSError):
        return file.read_text()
    with suppress(InputError), replacing(file, is_private=True) as draft:
        draft.write_text(salt)
    return salt
