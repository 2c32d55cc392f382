"""Names mean the textbook, tuned values follow inheritance, and every key does something."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT, config_of, planned, sweep, write

from seedsweep.errors import UserError

NOT_FOR_DQN = {"gym", "pendulum", "mountain_car_continuous", "hopper", "half_cheetah"}
ENVS = sorted({path.stem for path in ROOT.glob("conf/env/*.yaml")} - NOT_FOR_DQN)


def own(overrides):
    return planned(overrides, config_dir=Path("mine")).experiment.variants[0].config


@pytest.mark.parametrize("env", ENVS)
def test_dqn_is_the_textbook_algorithm_everywhere(env):
    algo = config_of(f"env={env} algo=dqn").algo
    assert (algo.n_step, algo.double, algo.dueling, algo.target_tau) == (1, False, False, 1)


def test_a_tuned_file_cannot_change_what_the_algorithm_is():
    write("mine/tuned/taxi/dqn.yaml", "algo: {n_step: 3}")
    with pytest.raises(UserError, match=r"dqn\.yaml: algo\.n_step changes what the algorithm is"):
        own("env=taxi")


def test_tuned_values_follow_inheritance_and_the_childs_own_keys_win():
    write("mine/algo/child.yaml", "defaults: [dqn, _self_]\nlr: 0.5\n")
    write("mine/algo/grandchild.yaml", "defaults: [child, _self_]\nepsilon_fraction: 0.3\n")
    write("mine/env/hill.yaml", "defaults: [mountain_car, _self_]\n")
    write("mine/tuned/hill/child.yaml", "algo: {gamma: 0.5}")
    changes = {"name": "grandchild", "lr": 0.5, "epsilon_fraction": 0.3}
    parent = config_of("env=mountain_car").algo.model_dump()
    assert own("env=hill algo=grandchild").algo.model_dump() == parent | changes | {"gamma": 0.5}
    assert own("env=atari algo=grandchild").algo.epsilon_steps is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_preset_as_people_save_it_gives_the_same_run(encoding):
    Path("mine/algo/shared").mkdir(parents=True)
    for name, text in {
        "quick.yml": "defaults: [dqn, shared/wide, _self_]\r\noptimizer: RMSProp\r\n",
        "shared/wide.yaml": "# @package algo\r\nnum_envs: 1e1\r\n",
    }.items():
        Path("mine/algo", name).write_bytes(text.encode(encoding))
    algo = own("algo=quick").algo
    assert (algo.name, algo.optimiser, algo.num_envs) == ("quick", "rmsprop", 10)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("algo/dqn", "defaults: [dqn, _self_]", "lead back to itself"),
        ("algo/dqn", "defaults: [dqq, _self_]", "Could not load 'algo/dqq'.$"),
        ("algo/dqn", "- lr", "should hold `key: value` lines"),
        ("algo/shared/replay", "# @package algo\nn_step: 0", r"replay\.yaml: algo\.n_step=0"),
        ("config", "defaults: [_self_]", "chooses no env"),
        (
            "config",
            "defaults: [{env: taxi}, {algo: dqn}, {eval: greedy}, _self_]\nenv: cartpole",
            "override env: cartpole",
        ),
    ],
)
def test_a_slip_in_a_preset_is_named(name, text, message):
    write(f"mine/{name}.yaml", text)
    with pytest.raises(UserError, match=message):
        own("")


def test_tuned_false_applies_no_tuned_file():
    algo = config_of("env=cartpole tuned=false").algo
    assert (algo.lr, algo.batch_size) == (1e-3, 64)
    assert config_of("env=atari tuned=false").env.sticky_probability == 0.25


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ("algo.target_network=false algo.target_tau=0.1", "algo.target_tau"),
        ("algo.replay=false algo.batch_size=8", "algo.batch_size"),
        ("algo=tabular_q algo.bins=4", "algo.bins"),
        ("seeds=[1,2] first_seed=5", "first_seed"),
        ("steps=1000 algo.target_every=2000", "algo.target_every"),
        ("algo.agent=own:Scaled algo.params.scale=2 algo.params.scael=2", "algo.params.scael"),
        ("algo=reinforce algo.truncation_is_terminal=true", "algo.truncation_is_terminal"),
        ("algo=reinforce algo.baseline=none algo.value_weight=1", "algo.value_weight"),
        ("algo.network=own:Noisy algo.hidden=[8]", "algo.hidden"),
        ("algo.rmsprop_decay=0.9", "algo.rmsprop_decay"),
        ("algo.scale_inputs=true", "algo.scale_inputs"),
        ("algo=ppo algo.batch_size=4096", "algo.batch_size"),
        ("algo=pqn algo.rollout_steps=1 algo.q_lambda=0.5", "algo.q_lambda"),
        ("algo=ppo algo.memory_size=8", "algo.memory_size"),
        ("algo=ppo algo.initial_std=0.1", "algo.initial_std"),
        ("algo=rainbow algo.epsilon_end=0.1", "algo.epsilon_end"),
        ("algo=rainbow algo.loss=huber", "algo.loss"),
        ("algo.agent=own:OwnTargets algo.double=true", "algo.double"),
        ("algo.atoms=11", "algo.atoms"),
        ("slurm.minutes=5", "slurm.minutes"),
    ],
)
def test_a_key_that_can_have_no_effect_is_refused(overrides, key):
    with pytest.raises(UserError, match=f"command line: {key} has no effect"):
        planned(overrides)


def test_an_own_loss_is_held_only_to_the_keys_that_it_ignores():
    assert config_of("algo.agent=own:OwnTargets algo.loss=mse").algo.loss == "mse"
    with pytest.raises(UserError, match=r"never reads algo\.double"):
        planned("algo=double_dqn algo.agent=own:OwnTargets")
    with pytest.raises(UserError, match="though it names weight"):
        planned("algo.agent=own:OwnTargets algo.params.wieght=2")


def test_a_parameter_may_be_read_by_a_name_that_is_built():
    assert config_of("algo.agent=own:Scaled algo.params.scale2=2").algo.params == {"scale2": 2}


def test_a_key_under_base_need_only_apply_to_some_variant():
    text = "base: {algo.batch_size: 8}\nvariants:\n  a: {algo: a2c}\n  b: {algo.replay: false}\n"
    write("shared.yaml", text + "  c: {}\n")
    variants = planned("experiment=shared").experiment.variants
    assert [getattr(v.config.algo, "batch_size", None) for v in variants] == [None, 8, 8]
    write("shared.yaml", text)
    with pytest.raises(UserError, match=r"base: algo\.batch_size has no effect"):
        planned("experiment=shared")


@pytest.mark.parametrize(
    "overrides", ["env.protocol=100k", "steps=5000", "algo=dqn_fast steps=5e4", "steps=2.6e5"]
)
def test_our_schedules_fit_the_budget(overrides):
    config = config_of(f"env=atari {overrides}")
    algo = config.algo
    assert algo.learning_starts * algo.epsilon_waits + algo.epsilon_steps < config.steps
    assert max(algo.learning_starts, algo.target_every) < config.steps


def test_a_papers_preset_keeps_its_values_and_the_table_says_what_never_happened():
    folder = sweep("algo=dqn_paper steps=300 algo.learning_starts=200 seeds=1").path
    table = (folder / "table.md").read_text("utf-8")
    assert "the target network was never updated" in table
    assert "ε never reached 0.1, and ended at 1.00" in table


def test_a_glob_sweeps_the_presets_that_match():
    variants = planned("algo=glob(*dqn)", multirun=True).experiment.variants
    assert [variant.name for variant in variants] == ["double_dqn", "dqn", "dueling_dqn"]


def test_the_api_works_inside_a_hydra_program():
    write("conf/config.yaml", "defaults: [{env: mine}, _self_]\nlr: 0.3\n")
    write("conf/env/mine.yaml", "size: 5\n")
    program = """
import hydra, seedsweep
with hydra.initialize("conf", version_base="1.3"):
    config = hydra.compose("config")
    results = seedsweep.run(f"algo.lr={config.lr}", algo="tabular_q", seeds=1)
    print(round(results.summary["mean_return"].item(), 6), hydra.compose("config").env.size)
"""
    write("program.py", program)
    done = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True)
    assert done.stdout == "0.95 5\n", done.stderr


def test_the_dependency_bounds_cover_what_the_code_needs():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "pillow>=13.1" in needs  # ImageDraw.circle came in 10.4
    assert any(need.startswith("numba") and ",<" in need for need in needs)  # we use its internals
