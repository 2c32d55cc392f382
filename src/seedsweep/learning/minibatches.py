"""A rollout that is learned from several times over, in shuffled minibatches."""

from collections.abc import Iterator, Sequence

import numpy as np

from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose, below, key, new_stream
from seedsweep.jit import bind, kernel
from seedsweep.learning.buffers import Batch, Rollout
from seedsweep.learning.setup import Setup
from seedsweep.tracing.tracer import cannot_trace


class ShuffledRollout(Rollout):
    """Call `take()`, store the `extras` in that batch, and then go through `minibatches()`.

    Runs of `length` steps stay together. A minibatch then holds the first step of each of its runs,
    then the second of each, and so on.
    """

    unsaved = (*Rollout.unsaved, "_parts")

    def __init__(
        self,
        setup: Setup,
        steps: int,
        epochs: int,
        batch_size: int,
        extras: Sequence[str] = (),
        length: int = 1,
    ) -> None:
        super().__init__(setup, steps)
        self.extras, self._epochs, rows = extras, epochs, steps * setup.num_envs
        self.stream = new_stream(key(setup.seed, Purpose.REPLAY))
        self.starts = np.arange(0, rows, length)  # the first row of each run
        self._shuffle = bind(_shuffle, self.starts, self.stream)
        whole = self._sized(rows)[0].columns.numpy()
        runs = np.split(self.starts, range(0, len(self.starts), batch_size // length)[1:])
        batches = {n: Batch(setup, n * length, extras) for n in set(map(len, runs))}
        self._parts = [
            (batches[len(own)], bind(_pick, whole, own, batches[len(own)].columns.numpy()))
            for own in runs
        ]
        self.ring = self.ring._replace(updates_per_learn=epochs * len(runs))

    def minibatches(self) -> Iterator[Batch]:
        """Each row once per epoch. The last minibatch of an epoch may be smaller."""
        cannot_trace("it reads the rollout")
        for _ in range(self._epochs):
            self._shuffle()
            for batch, fill in self._parts:
                fill()
                yield batch.refilled()


@kernel
def _shuffle(items: Array, stream: Array) -> None:
    """The Fisher-Yates shuffle, in place."""
    for last in range(len(items) - 1, 0, -1):
        other = below(stream[0], last + 1)
        items[last], items[other] = items[other], items[last]


@kernel
def _pick(whole: Array, starts: Array, out: Array) -> None:
    for column in range(len(out)):
        for step in range(out.shape[1] // len(starts)):
            source, target = whole[column, step:], out[column, step * len(starts) :]
            for run in range(len(starts)):
                target[run] = source[np.uint64(starts[run])]
