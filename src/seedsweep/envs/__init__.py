"""Environments. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium

gymnasium.register("LineWorld-v0", "seedsweep.envs.line_world:LineWorldEnv", max_episode_steps=20)
