"""Writing down what one seed's trainer yields."""

import sys
import time
from pathlib import Path

from seedsweep import usercode
from seedsweep.config.run import Config
from seedsweep.core import generators
from seedsweep.core.streams import Purpose, key
from seedsweep.store import inputs, provenance, snapshots
from seedsweep.store.folder import FORMAT_KEY, read_manifest
from seedsweep.store.rows import format_episodes
from seedsweep.store.seeds import SeedFolder
from seedsweep.sweep.jobs import Job
from seedsweep.training import state_values
from seedsweep.training.serialise import Unsavable
from seedsweep.training.trainer import Episodes, Event, Trainer

BUFFERED_ROWS = 8192


def new_trainer(job: Job, config: Config) -> Trainer:
    """The user's modules run afresh for each seed, and what they draw as they run follows it."""
    env_module = getattr(config.env, "id", "").rpartition(":")[0]
    for name in filter(None, [env_module, *config.own_modules]):
        usercode.import_module(name)
    generators.seed(key(job.seed, Purpose.LAYOUT))
    usercode.reload(job.variant.sources)
    return Trainer(config, job.seed)


class Recorder:
    """Takes the seed up from its checkpoint, if it has one."""

    def __init__(self, job: Job, trainer: Trainer, since: float) -> None:
        self.job, self.folder, self._counted_until = job, job.folder, since
        self._episodes: list[Episodes] = []
        self._buffered = self._shown = 0
        self.trainer = trainer
        self._resume()
        has_begun = self.result.evaluations or self.trainer.loop.clock["steps"]
        if job.variant.origin and not has_begun:
            self._start_from_policy()

    def _resume(self) -> None:
        self.result, state = self.folder.resume()
        if state is None:
            return
        try:
            with state:
                self.result.restarted_episodes += snapshots.restore(self.trainer, state)
        except Unsavable:  # training again from the start leads to the same place
            self.folder.discard_checkpoint()
            self.trainer.close()
            self.trainer = new_trainer(self.job, self.trainer.config)
            self.result, _ = self.folder.resume()

    def _start_from_policy(self) -> None:
        root = self.job.variant.origin_folder
        inputs.watcher().ignored.add(root.absolute())  # only this seed's policy is an input
        saved = SeedFolder(root, self.job.variant.origin, self.job.seed)
        snapshots.start_from(self.trainer.agent, saved, read_manifest(root)[FORMAT_KEY])
        self.result.inputs |= inputs.record(saved.policy)

    def take(self, event: Event) -> None:
        if isinstance(event, Episodes):
            self._episodes.append(event)
            self._buffered += len(event.records)
            if self._buffered >= BUFFERED_ROWS:
                self._flush()
        elif isinstance(event, dict):
            self.result.evaluations.append(event)

    def show_progress(self) -> None:
        """Let a report draw the evaluations so far. A resume goes by the checkpoint alone."""
        if len(self.result.evaluations) > self._shown:
            self._shown, self.result.code = len(self.result.evaluations), provenance.code()
            self.folder.write_result(self.result)

    def checkpoint(self, path: Path | None = None) -> None:
        self._flush()
        try:
            state = snapshots.checkpoint(self.trainer)
            self.folder.save_checkpoint(self.result, state, path or self.folder.checkpoint)
        except Unsavable as error:
            print(f"No checkpoint of seed {self.job.seed}, as {error}.", file=sys.stderr)

    def finish(self) -> None:
        # Copied first, as asking a user's agent about the states may change it.
        arrays = snapshots.policy(self.trainer.agent)
        policy = {name: array.copy() for name, array in arrays.items()}
        self.result.states = state_values.learned(self.trainer)
        self.result.notes = self.trainer.close()
        self._flush()
        self.folder.finish(self.result, policy)

    def fail(self, cause: str) -> None:
        self._flush()
        self.result.status, self.result.failure = "failed", cause
        self.folder.write_result(self.result)

    def _flush(self) -> None:
        if self._episodes:
            self.folder.append_rows(format_episodes(self._episodes))
            self._episodes, self._buffered = [], 0
        result, now = self.result, time.monotonic()
        result.seconds += now - self._counted_until
        self._counted_until = now
        result.code, result.eager = provenance.code(), self.trainer.agent.setup.why_eager()
        if self.job.variant.runs_other_code:
            result.inputs |= inputs.watcher().hashes(besides=self.job.variant.sources)

    def close(self) -> None:
        self.trainer.close()
