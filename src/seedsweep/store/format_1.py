"""Reading a folder of format 1. Its files are left as they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from seedsweep.config.run import Config
from seedsweep.config.trees import merged
from seedsweep.core.records import Array


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """With what later manifests say of each variant's task, as far as its config tells."""
    for variant in manifest["variants"]:
        config = variant["config"]
        env = merged(config["env"], config["eval"]["env"])
        cut = config["eval"]["max_steps"] or env.get("max_steps")
        possible = {"mean_length": (1, cut)} if cut else {}
        if cut and env["kind"] == "cartpole":
            possible |= {"reward": (0, 1), "mean_return": (0, cut)}
        facts = {"min_return": env["success"]["min_return"], "possible": possible, "at_edge": []}
        variant |= facts | {"score_range": possible.get("mean_return")} | variant
    return manifest


def named_weights(
    saved: Mapping[str, Array], wanted: Mapping[str, Any], config: Config
) -> dict[str, Array]:
    """A policy, cut from the one flat vector that held its parameters, in their order."""
    arrays = {name: array[0] for name, array in saved.items()}  # each had a leading axis of 1
    flat, at = arrays.pop("parameters", np.zeros(0)), 0
    is_own, is_cnn = getattr(config.algo, "network", None), "trunk.0.weight" in wanted
    first_name: dict[int, str] = {}
    for name, tensor in wanted.items():
        if first_name.setdefault(id(tensor), name) != name:  # a shared parameter was saved once
            arrays[name] = arrays[first_name[id(tensor)]]
        if name in arrays:
            continue
        shape, strides, size = tuple(tensor.shape), tensor.stride(), tensor.numel()
        if not (is_own or is_cnn) and tensor.ndim == 2:  # [inputs, outputs], padded
            is_first = name.split(".")[-2] == "0"
            inputs, outputs = shape[1] if is_first else _padded(shape[1]), _padded(shape[0])
            strides, size = (1, outputs), inputs * outputs
        elif not is_own and tensor.ndim == 2 and _is_hidden(name, wanted):  # [inputs, outputs]
            strides = 1, shape[0]
        if at + size > len(flat):
            raise ValueError("it has too few parameters")
        byte_strides = [flat.itemsize * stride for stride in strides]
        arrays[name] = as_strided(flat[at:], shape, byte_strides).copy()
        at += _padded(size)
    return arrays


def _padded(count: int) -> int:
    return -(-count // 16) * 16


def _is_hidden(name: str, names: Mapping[str, Any]) -> bool:
    stream, layer, _ = name.rsplit(".", 2)
    return f"{stream}.{int(layer) + 2}.weight" in names
