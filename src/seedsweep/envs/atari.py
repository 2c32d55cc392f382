"""An Atari game on ALE, giving one preprocessed grey frame and the raw reward per step.

An episode is a function of its reset seed and its actions alone, which is what lets a checkpoint
return to it. So no-ops and sticky actions are drawn here, not in the emulator.
"""

import functools
import re
from typing import Any

import ale_py
import cv2
import gymnasium
import numpy as np
from ale_py import roms

from seedsweep.config.envs import AtariConfig
from seedsweep.core.records import Array
from seedsweep.errors import UserError, suggestion

NOOP, FIRE = ale_py.Action.NOOP, ale_py.Action.FIRE
# Several games take their start from the console's own generator, which each reset moves on. An
# episode starts from the console as it is after a random number of resets, up to this many.
CONSOLE_STATES = 256
_CONSOLES: dict[tuple[str, int], list[ale_py.ALEState]] = {}

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
cv2.setNumThreads(0)


def game_id(name: str) -> str:
    """`pong`, `Pong` and `ALE/Pong-v5` all give `pong`."""
    games = {game.replace("_", ""): game for game in roms.get_all_rom_ids()}
    bare = re.sub(r"^ale/|-v5$|[_ ]", "", name.strip().lower())
    if bare not in games:
        raise UserError(f"env.game={name} is not an Atari game. {suggestion(bare, games.values())}")
    if not ale_py.ALEInterface.isSupportedROM(str(roms.get_rom_path(games[bare]))):
        raise UserError(f"env.game={name} needs two players, which ALE cannot run here.")
    return games[bare]


def _emulator(game: str, max_frames: int = 0) -> ale_py.ALEInterface:
    ale = ale_py.ALEInterface()
    ale.setInt("random_seed", 0)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("max_num_frames_per_episode", max_frames)
    ale.loadROM(str(roms.get_rom_path(game_id(game))))
    return ale


def _action_set(ale: ale_py.ALEInterface, is_full: bool) -> list[ale_py.Action]:
    return ale.getLegalActionSet() if is_full else ale.getMinimalActionSet()


@functools.cache  # loading a game takes a tenth of a second, and planning asks many times
def count_actions(game: str, is_full: bool) -> int:
    return len(_action_set(_emulator(game), is_full))


class AtariEnv(gymnasium.Env[Array, int]):
    def __init__(self, config: AtariConfig) -> None:
        self.config = config
        self.ale = ale = _emulator(config.game, config.max_frames)
        settings = config.game, config.max_frames
        self._consoles = _CONSOLES.setdefault(settings, [ale.cloneState(include_rng=True)])
        self._screens = np.zeros((2, *ale.getScreenDims()), np.uint8)
        self._fires = config.fire_reset and FIRE in ale.getMinimalActionSet()
        self.actions = _action_set(ale, config.full_action_space)
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.Box(0, 255, (config.screen_size,) * 2, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.ale.restoreState(self._console(int(self.np_random.integers(CONSOLE_STATES))))
        self.ale.reset_game()
        noop_max = self.config.noop_max
        noops = self.np_random.integers(1, noop_max + 1) if noop_max else 0
        for _ in range(noops):
            self.ale.act(NOOP)
            if self.ale.game_over():
                self.ale.reset_game()
        self._held = NOOP
        self.ale.getScreenGrayscale(self._screens[0])
        self._screens[1] = 0
        if self._fires:
            self._hold(FIRE, sticky=0)
        self._lives = self.ale.lives()
        return self._frame(), {}

    def _console(self, resets: int) -> ale_py.ALEState:
        """Each state follows from the one before, so a process works them out once for all."""
        while len(self._consoles) <= resets:
            self.ale.restoreState(self._consoles[-1])
            self.ale.reset_game()
            self._consoles.append(self.ale.cloneState(include_rng=True))
        return self._consoles[resets]

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        ale = self.ale
        reward = self._hold(self.actions[action], self.config.sticky_probability)
        lost = ale.lives() < self._lives
        if lost and self._fires and not ale.game_over():
            reward += self._hold(FIRE, sticky=0)
        self._lives = ale.lives()
        info = {"life_lost": lost and self.config.life_loss_terminal}
        terminated, truncated = ale.game_over(with_truncation=False), ale.game_truncated()
        return self._frame(), reward, terminated, truncated, info

    def _hold(self, action: ale_py.Action, sticky: float) -> float:
        """Play one step's frames, keep the last two, and return their reward."""
        reward = 0.0
        for frames_left in reversed(range(self.config.frame_skip)):
            if not (sticky and self.np_random.random() < sticky):
                self._held = action
            reward += self.ale.act(self._held)
            if self.ale.game_over():
                break
            if frames_left < 2:
                self.ale.getScreenGrayscale(self._screens[frames_left])
        return reward

    def _frame(self) -> Array:
        """Sprites flicker, so take the brighter of the last two screens."""
        brightest = np.maximum(self._screens[0], self._screens[1], out=self._screens[0])
        size = self.config.screen_size
        return np.asarray(cv2.resize(brightest, (size, size), interpolation=cv2.INTER_AREA))

    def render(self) -> Any:
        return self.ale.getScreenRGB()
