"""Environments with the habits and the faults that people's own have."""

import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from gymnasium import spaces, wrappers

from seedsweep.envs.compiled import register_compiled, uniform


def register(cls):
    gymnasium.register(f"{cls.__name__}-v0", cls)
    return cls


@register
class Coin(gymnasium.Env):
    """Call a coin that is in plain view, four times. The best return is 4, and chance is 2."""

    observation_space = spaces.Box(0, 1, (2,))
    action_space = spaces.Discrete(2)

    def toss(self):
        return int(self.np_random.integers(2))

    def view(self):
        return np.float32([self.side, 1 - self.side])

    def pay(self, action):
        return float(action == self.side)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.calls, self.side = 0, self.toss()
        return self.view(), {}

    def step(self, action):
        reward = self.pay(action)
        self.calls, self.side = self.calls + 1, self.toss()
        return self.view(), reward, self.calls == 4, False, {}


# Each rewrites what step() returns.
QUIRKS = {
    "array_reward": lambda o, r, d, t, i: (o, np.array([r]), d, t, i),
    "tensors": lambda o, r, d, t, i: (torch.tensor(o), torch.tensor(r), np.array([d]), 0, i),
    "no_info": lambda o, r, d, t, i: (list(o), int(r), d, t, None),
    "batch_of_one": lambda o, r, d, t, i: (o[None], r, d, t, i),
    "four_values": lambda o, r, d, t, i: (o, r, d, i),
    "short": lambda o, r, d, t, i: (o[:1], r, d, t, i),
    "long": lambda o, r, d, t, i: (np.zeros(5), r, d, t, i),
    "text": lambda o, r, d, t, i: ("heads", r, d, t, i),
    "two_rewards": lambda o, r, d, t, i: (o, [r, r], d, t, i),
    "no_reward": lambda o, r, d, t, i: (o, None, d, t, i),
    "swapped": lambda o, r, d, t, i: (o, d, r + 0.5, t, i),
    "gap": lambda o, r, d, t, i: (o * [1, np.nan] if d else o, r, d, t, i),
    "none_at_end": lambda o, r, d, t, i: (None if d else o, r, d, t, i),
    "huge": lambda o, r, d, t, i: (o, 1e20, d, t, i),
    "flagged": lambda o, r, d, t, i: (o, r, d, t, {"is_success": r > 0, "more": {"last": r}}),
}


@register
class Quirky(Coin):
    def __init__(self, quirk, after=0):
        self.quirk, self.left = quirk, after

    def step(self, action):
        result, self.left = super().step(action), self.left - 1
        return QUIRKS[self.quirk](*result) if self.left < 0 else result


@register
class Seedless(Coin):
    def reset(self):
        return super().reset()


@register
class BareReset(Coin):
    def reset(self, **options):
        return super().reset(**options)[0]


@register
class Masking(Coin):
    action_space = spaces.Discrete(4)

    def __init__(self, mask):
        self.info = {"action_mask": mask}

    def reset(self, **options):
        return super().reset(**options)[0], self.info

    def step(self, action):
        return *super().step(action)[:4], self.info


@register
class Pair(Masking):
    """Call the coin in the first part, and say 6 in the second."""

    action_space = spaces.MultiDiscrete([2, 3], start=[0, 5])

    def __init__(self, mask=()):
        super().__init__(mask)

    def pay(self, action):
        assert self.action_space.contains(action)
        return float(action[0] == self.side and action[1] == 6)


@register
class Messy(Coin):
    """It changes its arguments, its class and its process."""

    made = 0

    def __init__(self, settings):
        self.prize = settings.pop("prize", 1) + ("MESSY" in os.environ and Messy.made == 0)
        Messy.made, os.environ["MESSY"] = Messy.made + 1, "1"
        os.chdir("data")
        torch.set_default_dtype(torch.float64)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def pay(self, action):
        return self.prize * float(Path("scale.txt").read_text())

    def render(self):
        return np.full((8, 8, 3), int(Path("scale.txt").read_text()), np.uint8)

    def close(self):
        Path("scale.txt").read_text()


@register
class LateStarter(Coin):
    """It changes its process in every reset, as starting a simulator may."""

    def reset(self, **options):
        torch.set_default_dtype(torch.float64)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return super().reset(**options)


@register
class Global(Coin):
    def __init__(self, source):
        self.source, self.unseeded, self.python = source, np.random.default_rng(), random.Random()

    def reset(self, *, seed=None, options=None):
        if self.source == "reseeded":
            np.random.seed(seed)  # noqa: NPY002
        return super().reset(seed=seed)

    def toss(self):
        draws = {"python": random.random, "torch": lambda: torch.rand(()).item()}
        draws |= {"unseeded": self.unseeded.random, "unseeded_python": self.python.random}
        return int(draws.get(self.source, np.random.rand)() < 0.5)


@register
class Curriculum(Coin):
    """It pays the number of tens of episodes that it has played."""

    episodes = -1

    def reset(self, **options):
        self.episodes += 1
        return super().reset(**options)

    def pay(self, action):
        return float(self.episodes // 10)


@register
class Cursor(Curriculum):
    def pay(self, action):
        return self.episodes / 4


@register
class Parent(Coin):
    def __init__(self):
        self.child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(20,))
        self.child.start()

    def close(self):
        time.sleep(0.05)
        self.child.terminate()
        self.child.join()
        with open("exit_codes", "a") as codes:
            print(self.child.exitcode, file=codes)


@register
class Unclosable(Coin):
    def close(self):
        raise ConnectionError("it has gone")


@register
class Exclusive(Coin):
    is_running = False

    def __init__(self):
        assert not Exclusive.is_running, "one at a time"
        Exclusive.is_running = True

    def close(self):
        Exclusive.is_running = False


@register
class SelfTimed(Coin):
    def __init__(self, max_episode_steps=3):
        self.limit = max_episode_steps

    def step(self, action):
        return super().step(action)[0], 1.0, False, self.calls >= self.limit, {}


@register
class Screen(Coin):
    """The coin is in the picture's last channel, or else beside a blank picture."""

    def __init__(self, shape, dtype="uint8", white=255, coin="picture"):
        self.box, self.coin = spaces.Box(0, white, tuple(shape), np.dtype(dtype).type), coin
        parts = spaces.Dict(camera=self.box, dial=spaces.Discrete(2))
        self.observation_space = self.box if coin == "picture" else parts

    def view(self):
        picture = self.box.low.copy()
        if self.side and self.coin != "dial":
            picture[..., -1] = self.box.high[..., -1]
        dial = self.side if self.coin == "dial" else 0
        return picture if self.coin == "picture" else {"camera": picture, "dial": dial}


@register
class Offset(Coin):
    """The coin moves one reading by a hundredth of its size, and a right call pays 1,000."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def view(self):
        return np.float32([1000 + 10 * self.side])

    def pay(self, action):
        return 1000 * super().pay(action)


def normalised(outer="clip"):
    env = wrappers.NormalizeObservation(Offset())
    change = (lambda x: np.clip(x, -10, 10)) if outer == "clip" else np.tanh
    env = wrappers.NormalizeReward(wrappers.TransformObservation(env, change, None))
    return wrappers.RecordEpisodeStatistics(wrappers.ClipReward(env, -10, 10))


gymnasium.register("Normalised-v0", normalised)


def start(state, settings, random):
    state[0] = uniform(random)


def untyped(state, action, settings, random):
    return float(len({"a": [1], "b": "two"}[str(state)[:0] + "b"].encode())), True


def overreaching(state, action, settings, random):
    state[1] += 1
    return state[0 if state[1] < 30 else 7], False


register_compiled("Untyped-v0", start, untyped, spaces.Box(0, 1, (1,)), 2)
register_compiled("Overreaching-v0", start, overreaching, spaces.Box(0, 99, (2,)), 2)
