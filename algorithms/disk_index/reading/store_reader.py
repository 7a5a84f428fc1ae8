"""A store that stays open for reading, while other processes add to it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import polars as pl

from erbench.algorithms.disk_index.migration import migrate
from erbench.algorithms.disk_index.storage.blob_file import DamagedStoreError
from erbench.algorithms.disk_index.store import Store, has_manifest, old_snapshot, snapshot
from erbench.algorithms.disk_index.store_update import StoreUpdate
from erbench.algorithms.disk_index.stored_rules import rules_of
from erbench.core.threads import Outcome
from erbench.errors import InputError
from erbench.rules import Rules


class StoreReader:
    """Reads the store in `folder` as its latest commit left it. Any number of threads may use one reader.

    Between two reads it holds no lock and no record, only the loaded rules. The exception is a store of an earlier
    format, which is read through a temporary copy until a writer has migrated it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._keeping = folder, threading.Lock(), ExitStack()
        self._loaded: tuple[Any, Rules] | None = None
        """The facts that the rules were loaded from, and the rules."""
        self._copy: Store | None = None

    def read(self, work: Callable[[Store, Rules], Outcome]) -> Outcome:
        """Return what `work` gives for one state of the store and its rules. It may be called twice."""
        # A writer that is killed while it waits for us leaves the erasing to the next, which does not wait.
        with suppress(DamagedStoreError):
            return self._read(work)
        return self._read(work)

    def close(self) -> None:
        """Delete any temporary copy."""
        self._copy = None
        self._keeping.close()

    def _read(self, work: Callable[[Store, Rules], Outcome]) -> Outcome:
        if self._copy or not has_manifest(self._folder):
            with self._lock:  # so that the copy is not closed under another thread
                if copy := self._old_copy():
                    return work(copy, self._rules_of(copy))
        with snapshot(self._folder) as store:
            return work(store, self._rules_of(store))

    def _old_copy(self) -> Store | None:
        """A store of an earlier format as an add of no records would leave it, or None if it has today's by now."""
        if not self._copy and not has_manifest(self._folder):
            try:
                with old_snapshot(self._folder, self._keeping) as store:
                    migrate(store, rules := self._rules_of(store))
                    StoreUpdate(store, rules).remove(pl.Series([], dtype=pl.String))
                store.old, store.is_read_only, self._copy = None, True, store
            except InputError:
                self.close()
                if not has_manifest(self._folder):
                    raise
        if has_manifest(self._folder):
            self.close()
        return self._copy

    def _rules_of(self, store: Store) -> Rules:
        """A model takes far longer to load than a record to look up, so the rules are kept while they stay the same."""
        facts, loaded = (store.facts["rules"], store.facts["code"]), self._loaded
        if not loaded or loaded[0] != facts:
            try:
                loaded = self._loaded = deepcopy(facts), rules_of(store, None)
            except InputError as error:
                raise error if error.path == store.folder else InputError(str(error), path=store.folder) from None
        return loaded[1]
