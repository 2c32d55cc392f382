"""One round of play: each moving copy chooses an action, steps, and is recorded.

With a compiled policy and compiled dynamics, `play` runs many rounds per call. Otherwise Python
calls the same three phases in turn, and does its own part between them. Each seed goes by its
own clock, so pausing it for an update, an evaluation or a companion changes nothing.
"""

from typing import Any, NamedTuple

from seedsweep.core.experience import Experience, Transition, copy_row
from seedsweep.core.exploration import Exploration
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import branch
from seedsweep.jit import compiled, inline, kernel


class Arena(NamedTuple):
    clocks: Array  # [seeds]
    lanes: Array  # [seeds, copies]
    observations: Array  # [seeds, copies, width]
    arrivals: Array  # the same, after the step and before any reset
    scores: Array  # [seeds, copies, actions]
    log: Array  # [seeds, room]: episodes that Python has yet to collect
    memory: Experience


class Rules(NamedTuple):
    exploration: Exploration
    learning: bool
    budget: int
    by_episodes: bool
    cut: int  # episodes are truncated at this length
    horizon: int  # or end there as part of the task; 0 if not
    features: int
    gamma: float
    clip_rewards: bool
    truncation_is_terminal: bool
    every: int  # these four are the agent's `Cadence`
    first: int
    on_policy: bool
    whole_episodes: bool


@compiled
class SteppedInPython(NamedTuple):
    """Stands in for compiled dynamics where `Hosted` resets and steps between the phases."""

    unused: int = 0

    def begin(self, lane: Record, observation: Array) -> None:
        pass

    def step(self, lane: Record, observation: Array) -> None:
        pass


@inline
def _open_episode(arena: Arena, rules: Rules, seed: int, copy: int, episode: int) -> None:
    lane = arena.lanes[seed, copy]
    lane.episode, lane.random = episode, branch(arena.clocks[seed].key, episode)
    lane.length, lane.score, lane.discounted, lane.discount = 0, 0.0, 0.0, 1.0
    lane.fresh = True
    if rules.horizon:
        arena.observations[seed, copy, rules.features - 1] = 1


@inline
def _begin(arena: Arena, rules: Rules, seed: int) -> bool:
    """Mark the copies that move this round: all that can, or none."""
    clock, lanes = arena.clocks[seed], arena.lanes[seed]
    ready = 0
    for copy in range(len(lanes)):
        ready += not lanes[copy].waiting
    within = clock.episodes < clock.stop if rules.by_episodes else clock.steps + ready <= clock.stop
    has_room = clock.logged + ready <= arena.log.shape[1]
    moves = ready > 0 and within and has_room and clock.live and clock.owed == 0
    for copy in range(len(lanes)):
        lanes[copy].moving = moves and not lanes[copy].waiting
    return bool(moves)


@inline
def _reset(arena: Arena, dynamics: Any, seed: int) -> None:
    for copy in range(arena.lanes.shape[1]):
        lane = arena.lanes[seed, copy]
        if lane.moving and lane.fresh:
            dynamics.begin(lane, arena.observations[seed, copy])


@inline
def _act(arena: Arena, rules: Rules, policy: Any, dynamics: Any, seed: int) -> None:
    clock, lanes = arena.clocks[seed], arena.lanes[seed]
    observations, scores = arena.observations[seed], arena.scores[seed]
    policy.score(seed, lanes, observations, scores)
    for copy in range(len(lanes)):
        lane = lanes[copy]
        if lane.moving:
            legal = observations[copy, rules.features :]
            lane.action = rules.exploration.pick(scores[copy], legal, clock, lane)
            dynamics.step(lane, arena.arrivals[seed, copy])


@inline
def _record(arena: Arena, rules: Rules, policy: Any, seed: int) -> None:
    clock, lanes = arena.clocks[seed], arena.lanes[seed]
    before, waiting = clock.steps, 0
    for copy in range(len(lanes)):
        clock.steps += lanes[copy].moving
    for copy in range(len(lanes)):
        if lanes[copy].moving:
            _record_step(arena, rules, policy, seed, copy)
        waiting += lanes[copy].waiting
    clock.progress = (clock.episodes if rules.by_episodes else clock.steps) / rules.budget
    if rules.every:
        clock.owed += max(
            0, clock.steps // rules.every - max(before, rules.first - 1) // rules.every
        )
    elif rules.on_policy and waiting == len(lanes):
        clock.owed = 1
        for copy in range(len(lanes)):
            lanes[copy].waiting = False


@inline
def _record_step(arena: Arena, rules: Rules, policy: Any, seed: int, copy: int) -> None:
    clock, lane = arena.clocks[seed], arena.lanes[seed, copy]
    observation, arrival = arena.observations[seed, copy], arena.arrivals[seed, copy]
    reward = min(max(lane.reward, -1.0), 1.0) if rules.clip_rewards else lane.reward
    lane.length += 1
    lane.score += lane.reward
    lane.discounted += lane.discount * reward
    lane.discount *= 0.0 if lane.life_lost else rules.gamma
    if rules.horizon:
        arrival[rules.features - 1] = 1 - lane.length / rules.horizon
    task_over = lane.terminated or lane.length == rules.horizon
    truncated = (lane.truncated or lane.length >= rules.cut) and not task_over
    done = task_over or truncated
    if rules.learning:
        terminal = task_over or lane.life_lost or (truncated and rules.truncation_is_terminal)
        step = Transition(observation, lane.action, reward, arrival, terminal, terminal or done)
        arena.memory.remember(seed, copy, step)
        policy.learn(seed, clock, lane, step)
    full = rules.on_policy and arena.memory.is_full(seed, copy)
    lane.waiting = full or (done and rules.whole_episodes)
    if not done:
        copy_row(arrival, 0, observation, 0, len(arrival))
        return
    if not (rules.by_episodes and clock.episodes == rules.budget):
        _log(arena.log[seed, clock.logged], clock, lane, copy, truncated)
    _open_episode(arena, rules, seed, copy, lane.episode + arena.lanes.shape[1])


@inline
def _log(entry: Record, clock: Record, lane: Record, copy: int, truncated: bool) -> None:
    entry.env_steps, entry.episode, entry.copy = clock.steps, clock.episodes, copy
    entry.score, entry.discounted, entry.length = lane.score, lane.discounted, lane.length
    entry.terminated, entry.truncated = lane.terminated, truncated
    clock.episodes += 1
    clock.logged += 1


@kernel
def play(arena: Arena, rules: Rules, policy: Any, dynamics: Any, rounds: int) -> bool:
    """Play each seed until it must pause, for at most `rounds`. Say whether any moved."""
    moved = False
    for seed in range(len(arena.clocks)):
        for _ in range(rounds):
            if not _begin(arena, rules, seed):
                break
            _reset(arena, dynamics, seed)
            _act(arena, rules, policy, dynamics, seed)
            _record(arena, rules, policy, seed)
            moved = True
    return moved


@kernel
def begin(arena: Arena, rules: Rules, dynamics: Any) -> bool:
    moves = False
    for seed in range(len(arena.clocks)):
        moves |= _begin(arena, rules, seed)
        _reset(arena, dynamics, seed)
    return moves


@kernel
def act(arena: Arena, rules: Rules, policy: Any, dynamics: Any) -> None:
    for seed in range(len(arena.clocks)):
        _act(arena, rules, policy, dynamics, seed)


@kernel
def record(arena: Arena, rules: Rules, policy: Any) -> None:
    for seed in range(len(arena.clocks)):
        _record(arena, rules, policy, seed)


@kernel
def open_episodes(arena: Arena, rules: Rules, episodes: Array) -> None:
    """Begin the numbered episodes in their lanes. A lane given -1 is left alone."""
    for seed in range(episodes.shape[0]):
        for copy in range(episodes.shape[1]):
            if episodes[seed, copy] >= 0:
                _open_episode(arena, rules, seed, copy, episodes[seed, copy])


@kernel
def take_due(clocks: Array, due: Array) -> bool:
    """Mark the seeds that owe an update, and count it as taken."""
    found = False
    for seed in range(len(clocks)):
        clock = clocks[seed]
        due[seed] = clock.live and clock.owed > 0
        if due[seed]:
            clock.owed -= 1
            clock.updates += 1
            found = True
    return found
