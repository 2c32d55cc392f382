"""The frames of an episode, for a GIF."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from seedsweep.config.envs import AtariConfig, CartPoleConfig, EnvConfig, GymConfig, LineWorldConfig
from seedsweep.envs import gym, isolation
from seedsweep.envs.actions import actions_of
from seedsweep.envs.world import atari_module
from seedsweep.errors import UserError

WIDTH, HEIGHT = 480, 160
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#888888"


def frames(config: EnvConfig, episode: Any, layout_key: int) -> Iterator[Image.Image]:
    """`episode` is a `Trajectory`."""
    match config:
        case CartPoleConfig():
            yield from (_cartpole(config, *row[:3]) for row in episode.observations)
        case AtariConfig():
            yield from _replayed(atari_module().AtariEnv(config), episode)
        case GymConfig():
            make = functools.partial(gym.make, config, render_mode="rgb_array")
            yield from _replayed(isolation.construct(make, layout_key)[0], episode)
        case _:
            states = config.size if isinstance(config, LineWorldConfig) else 3
            yield from (_strip(states, row[0]) for row in episode.observations)


def _replayed(env: Any, episode: Any) -> Iterator[Image.Image]:
    """A compiled episode has no reset seed, so its states are set directly."""
    actions = actions_of(env.action_space)
    with env:
        env.reset(seed=episode.reset_seed)
        for step, state in enumerate(episode.states):
            if episode.reset_seed is None:
                env.unwrapped.state = state  # where Gymnasium's classic control tasks keep it
                env.unwrapped.s = int(state[0])  # and its tables
            elif step:
                env.step(actions.action(episode.actions[step - 1]))
            try:
                picture = env.render()
                if picture.dtype.kind == "f":
                    picture = np.uint8(255 * picture)
                yield Image.fromarray(picture)
            except Exception as error:
                is_mujoco = hasattr(env.unwrapped, "mujoco_renderer")
                hint = (
                    ". On Linux with no screen, set MUJOCO_GL=egl or osmesa." if is_mujoco else ""
                )
                raise UserError(f"The environment cannot be drawn: {error}{hint}") from error


def _canvas() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    return image, ImageDraw.Draw(image)


def _strip(states: int, state: float) -> Image.Image:
    image, pen = _canvas()
    cell, middle = (WIDTH - 1) / states, HEIGHT / 2
    for index in range(states):
        box = (index * cell, middle - 30, (index + 1) * cell, middle + 30)
        pen.rectangle(box, ORANGE if index == states - 1 else None, GREY)
    pen.circle(((state + 0.5) * cell, middle), max(2, min(cell / 3, 20)), BLUE)
    return image


def _cartpole(
    config: CartPoleConfig, position: float, velocity: float, angle: float
) -> Image.Image:
    image, pen = _canvas()
    scale = min(WIDTH / (2.2 * config.position_limit), HEIGHT * 0.35 / config.half_length)
    x, y, length = WIDTH / 2 + position * scale, HEIGHT * 0.85, 2 * config.half_length * scale
    pen.line((0, y, WIDTH, y), GREY)
    pen.rectangle((x - 20, y - 10, x + 20, y + 10), BLUE)
    pen.line((x, y, x + length * math.sin(angle), y - length * math.cos(angle)), ORANGE, 6)
    return image
