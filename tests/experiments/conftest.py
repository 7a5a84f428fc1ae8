import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def commit():
    """Write files in the current folder and commit them, making it a repository if need be."""

    def commit(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        author = "-c", "user.name=test", "-c", "user.email=test@example.org"
        for words in (["init", "-q"], ["add", *files], [*author, "commit", "-qm", "A change"]):
            subprocess.run(["git", *words], check=True)

    return commit
