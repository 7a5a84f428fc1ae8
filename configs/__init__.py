"""Hydra's config groups. The command line also finds algorithms and rule sets here, by name."""

from pathlib import Path


def group(name: str) -> dict[str, Path]:
    """The files of one group, by the name that selects them."""
    return {path.stem: path for path in sorted((Path(__file__).parent / name).glob("*.yaml"))}
