import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, command, config_of, planned, probe, sweep, write

from seedsweep.compose.request import load
from seedsweep.compose.saved import load_for_evaluation
from seedsweep.errors import UserError

EXPERIMENT = """\
question: Does it matter?
seeds: 3
base:
  steps: 1e3
variants:
  plain: {}
  naïve:
    algo: double_dqn
    algo.lr: 1e-4
"""


def runs(*overrides):
    return [(v.env, v.name, v.config) for v in load(list(overrides), multirun=True).variants]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+algo.lrr=1", r"algo.lrr is not a key.*Did you mean algo.lr\b"),
        ("algo=a2c algo.buffer_size=5", "belongs to dqn"),
        ("lr=1", "Did you mean algo.lr"),
        ("seed=42", r"Write seeds=\[42]"),
        ("algo=ddqn", r"Did you mean double_dqn\?"),
        ("algo.learning_rate=0.1", r"Did you mean algo.lr\?"),
        ("total_timesteps=1e5", r"Did you mean steps\?"),
        ("algo=a2c algo.ent_coef=0", r"Did you mean algo.entropy_weight\?"),
        ("my.yaml", "experiment=my.yaml"),
        ("gamma:0.5", "write gamma=0.5"),
        ("tuned=perhaps", "true or false"),
        ("env=cartpole env.max_steps=200 env.success.min_return=475", "No episode can succeed"),
        ("slurm.minuts=3", "slurm.minutes"),
        ("env.success.min_retrun=3", "env.success.min_return"),
        ("algo=dqnn", "Did you mean dqn"),
        ("experiment=headlin", "Did you mean headline"),
        ("steps=1.5", "whole number"),
        ("steps=-1", "greater than or equal to 1"),
        ("steps=true", "should be a number"),
        ("steps=100,000", "several values"),
        ("steps=5 episodes=5", "one budget"),
        ("algo.lr=nan", "finite"),
        ("algo.gamma=1.1", "less than or equal to 1"),
        ("algo.hidden=[64,0]", "greater than or equal to 1"),
        ("algo.support=[1]", r"algo.support=\[1] has too few items"),
        ("algo.kind=dqq", "algo.kind=dqq should be one of"),
        ("'out=a${b}'", r"not found. For a plain \${, write \\\${"),
        ("algo.loss=l1", "'huber' or 'mse'"),
        ("seeds=[1,2,1]", "1 more than once"),
        ("seeds=1e9", "less than or equal to 100000"),
        ("eval.every=1 steps=1e6", "10,000 evaluations"),
        ("algo.buffer_size=8", "cannot hold a batch"),
        ("algo=double_dqn algo.target_network=false", "second network"),
        ("algo=a2c algo.num_envs=4 steps=3", "less than one step"),
        ("algo=dqn eval=sampled", "learns values"),
        ("eval.epsilon=0.1", "eval=epsilon"),
        ("env=cartpole eval=all_starts", "finite environment"),
        ("eval.env.size=9", "changes the observations"),
        ("env=cartpole eval.env.half_lenght=1", "eval.env.half_length"),
        ("env=cliff_walking env.finite_horizon=true", "needs a time limit"),
        ("env=gym", "env.id needs a value"),
        ("env=gym env.id=Pendulum-v1", r"dqn cannot take continuous actions"),
        ("env=gym env.id=CartPol-v1", "CartPole"),
        ("env=gym env.id=missing:Maze-v0", "Cannot import missing"),
        ("env=gym env.id=CartPole-v1 algo=tabular_q", "algo.bounds"),
        ("env=gym env.id=CartPole-v1 env.kwargs.colour=3", "colour"),
        ("env=acrobot env.legal_actions=true", "action_mask"),
        (probe("Match", space="text"), "Text is not supported"),
        ("env=atari env.game=pnog", "Did you mean pong"),
        ("env=atari env.protocol=natrue", "Did you mean nature"),
        ("env=atari algo.buffer_size=1e9 steps=1e9", r"needs [\d,.]+ GB.*algo.buffer_size"),
        ("algo.hidden=[65536,65536,65536]", "GB"),
        ("algo.network=own:WrongShape", r"gave \(3, 3\), not \(3, 2\)"),
        ("algo=a2c algo.agent=own:Broken", "subclass of seedsweep.agents.a2c.A2c"),
        ("env=cartpole eval.max_steps=900", "eval.env.max_steps=900"),
        ("env=acrobot env.kwargs.max_episode_steps=abc", "should be a number"),
        ("experiment=", "not a choice"),
        ("experiment=truncation env=taxi", "add it to the experiment's file"),
        ("experiment=reward_hacking env.step_reward=1", "already varied by a grid"),
        (probe("Spaceless"), "observation_space"),
        ("hydra/launcher=submitit_slurm", "executor=slurm"),
    ],
)
def test_a_mistake_is_named(overrides, message):
    with pytest.raises(UserError, match=message) as error:
        planned(overrides)
    assert len(str(error.value).splitlines()) <= 4


def test_a_missing_extra_names_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(UserError, match=re.escape("seedsweep[atari]")):
        planned("env=atari")


def test_spellings_are_the_same_run():
    spellings = ["steps=1e5", "steps=100_000", "steps=100000", "steps=1e5 algo=DQN env=Line-World"]
    assert len({planned(text).experiment.variants[0].key for text in spellings}) == 1


def test_one_budget_replaces_the_other():
    assert (config_of("").steps, config_of("").episodes) == (None, 250)
    assert (config_of("steps=9").steps, config_of("steps=9").episodes) == (9, None)


@pytest.mark.parametrize("env", ["line_world", "cartpole", "acrobot"])
def test_the_dqns_share_every_setting_but_their_switch(env):
    plain = config_of(f"env={env}").algo.model_dump()
    for switch in ("double", "dueling"):
        expected = plain | {switch: True, "name": f"{switch}_dqn"}
        assert config_of(f"env={env} algo={switch}_dqn").algo.model_dump() == expected


def test_tuned_values_are_named_and_yield_to_the_user(capsys):
    config = sweep("algo.lr=0.1 seeds=1 episodes=3").entries[0].config["algo"]
    assert (config["lr"], config["gamma"]) == (0.1, 0.95)
    [line] = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Applied")]
    assert "conf/tuned/line_world/dqn.yaml" in line
    assert "algo.gamma=0.95" in line and "algo.lr=" not in line


def test_a_users_file_wins_over_the_shipped_one():
    shipped = (ROOT / "conf/env/line_world.yaml").read_text()
    write("mine/env/line_world.yaml", shipped.replace("size: 7", "size: 9"))
    write("mine/algo/quick.yaml", "defaults: [dqn, _self_]\nlr: 0.5\n")
    [variant] = load(["algo=quick"], config_dir=Path("mine")).variants
    assert (variant.name, variant.config.env.size, variant.config.algo.lr) == ("quick", 9, 0.5)
    write("mine/algo/quick.yaml", "defaults: [dqn, _self_]\nlrr: 0.5\n")
    with pytest.raises(UserError, match=r"quick.yaml: algo.lrr is not a key"):
        load(["algo=quick"], config_dir=Path("mine"))


def test_a_users_primary_file_wins_over_tuned_values():
    write("mine/short.yaml", "defaults: [config, _self_]\nsteps: 50\nalgo:\n  lr: 0.5\n")
    [variant] = load([], config_dir=Path("mine"), config_name="short").variants
    assert (variant.config.steps, variant.config.algo.lr) == (50, 0.5)


@pytest.mark.parametrize(
    "saved",
    [
        EXPERIMENT.replace("\n", "\r\n").encode("utf-8-sig"),
        EXPERIMENT.encode("utf-16"),
        EXPERIMENT.replace("double_dqn", "Double_DQN").replace("1e3", "1_000").encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_run(saved):
    write("clean.yaml", EXPERIMENT)
    Path("mes essais é").mkdir()
    Path("mes essais é/a (1).yaml").write_bytes(saved)
    assert runs("experiment=mes essais é/a (1).yaml") == runs("experiment=clean")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    algo.lr", "\talgo.lr", "line 9.*tab"),
        ("    algo.lr", "     algo.lr", "line 9.*indentation"),
        ("    algo.lr", "  algo.lr", "algo.lr is a setting. Indent"),
        ("    algo.lr", "algo.lr", "algo.lr is not a key"),
        ("algo.lr", "algo", "line 9.*duplicate key algo"),
        ("plain: {}", "0.5: {}\n  0.5: {algo: a2c}", "line 7.*duplicate key 0.5"),
        ("plain: {}", "plain: {algo.lr: 1, algo: {lr: 2}}", "algo.lr is set twice"),
        ("plain: {}", "plain: &self {algo: *self}", "line 6.*recursive"),
        ("seeds: 3", "Base: {algo: {}}", "Did you mean base"),
        ("seeds: 3", "resolved: [{}]", "should list variants"),
        ("algo.lr", "algo.lrr", "variant naïve: algo.lrr is not a key"),
        ("algo.lr: 1e-4", "algo.gamma: 0.5,0.9", r"grid: \{algo.gamma: \[0.5,0.9]}"),
        ("algo.lr: 1e-4", "gamma: 0.5,0.9", r"grid: \{algo.gamma: \[0.5,0.9]}"),
        ("algo.lr: 1e-4", "gamma:0.5", "line 9.*Write `gamma: 0.5`"),
        ("plain: {}", "plain: {algo.gamma:0.5}", "line 6.*Write `algo.gamma: 0.5`"),
        ("variants", "varaints", "Did you mean variants"),
        ("algo: double_dqn\n    algo.lr: 1e-4", "algo.lr: 3e-3", "resolve to the same config"),
        ("algo.lr: 1e-4", "steps: 5", "different budgets"),
        ("algo.lr: 1e-4", "seeds: 5", "seeds differs"),
        ("seeds: 3", "baseline: plane", "Did you mean plain"),
        ("plain", "off", "Quote the name"),
    ],
)
def test_a_slip_in_an_experiment_is_named(old, new, message):
    write("slip.yaml", EXPERIMENT.replace(old, new))
    with pytest.raises(UserError, match=message):
        planned("experiment=slip.yaml")


def test_a_question_and_a_name_stay_text():
    text = EXPERIMENT.replace("Does it", r"Does ${\gamma}$").replace("plain", "${plain}")
    write("text.yaml", text)
    experiment = load(["experiment=text"])
    assert experiment.question == r"Does ${\gamma}$ matter?"
    assert experiment.variants[0].name == "${plain}"


def test_values_are_interpolated_after_all_layers():
    experiment = load(["algo.epsilon_end=${algo.gamma}", "out=${algo.name}/${now:%Y}"])
    assert experiment.variants[0].config.algo.epsilon_end == 0.95
    assert re.fullmatch(r"dqn/\d{4}", experiment.settings.out)


def searched(variants, key):
    """The values that a random search tries for a key, by variant."""
    write("search.yaml", yaml.safe_dump({"search": {"samples": 8}, "variants": variants}))
    values = {name: [] for name in variants}
    for candidate in load(["experiment=search"]).variants:
        values[candidate.candidate_of].append(candidate.searched[key])
    return values


def test_a_narrow_range_gives_values_within_it():
    narrow = {"search": {"algo.gamma": {"uniform": [0.9991, 0.9999]}}}
    values = searched({"narrow": narrow}, "algo.gamma")["narrow"]
    assert len(set(values)) == 8 and all(0.9991 < value < 0.9999 for value in values)


def test_variants_that_share_a_range_try_the_same_values():
    rate = {"algo.lr": {"log_uniform": [1e-4, 1e-2]}}
    variants = {
        "alone": {"search": rate},
        "reversed": {"search": {"algo.lr": {"log_uniform": [1e-2, 1e-4]}}},
        "among others": {"search": rate | {"algo.gamma": [0.9, 0.99], "algo.n_step": [1, 3]}},
    }
    rates = searched(variants, "algo.lr")
    assert rates["alone"] == rates["reversed"] == rates["among others"]
    assert len(set(rates["alone"])) == 8


def test_rounding_keeps_a_draw_within_its_range():
    space = {"algo.gamma": {"uniform": [0.9991, 0.9999]}, "algo.lr": {"uniform": [0.1, 0.2]}}
    gammas = searched({"dqn": {"search": space}}, "algo.gamma")["dqn"]
    assert all(0.9991 <= gamma <= 0.9999 for gamma in gammas)


def test_grids_environments_and_the_command_line():
    grid = "    grid:\n      algo.n_step: [1, 3]\nenvironments: [cartpole, taxi]\n"
    write("grid.yaml", EXPERIMENT + grid)
    experiment = load(["experiment=grid", "episodes=7", "seeds=[4]"])
    names = ["plain", "naïve n_step=1", "naïve n_step=3"]
    found = [(variant.env, variant.name) for variant in experiment.variants]
    assert found == [(env, name) for env in ("cartpole", "taxi") for name in names]
    assert {variant.config.episodes for variant in experiment.variants} == {7}
    assert experiment.settings.seed_list == [4]


def test_picking_an_environment_keeps_its_settings():
    whole = runs("experiment=truncation")
    assert runs("experiment=truncation", "env=Frozen-Lake") == whole[:2]
    assert runs("experiment=truncation", "env=frozen_lake,cartpole") == whole


@pytest.mark.parametrize(
    ("overrides", "env"),
    [
        ("experiment=pong env.game=Breakout", "breakout"),
        ("env=acrobot env.id=MountainCar-v0", "MountainCar-v0"),
        ("env=gym env.id=cartpole", "CartPole-v1"),
    ],
)
def test_the_env_column_names_what_runs(overrides, env):
    assert planned(overrides).experiment.variants[0].env == env


def test_sweeping_the_environment_leaves_names_comparable():
    variants = load(["env=gym", "env.id=Taxi-v4,Acrobot-v1"], multirun=True).variants
    assert [(v.env, v.name) for v in variants] == [("Taxi-v4", "dqn"), ("Acrobot-v1", "dqn")]
    experiment = planned("experiment=dqn_ablation algo.lr=1,2", multirun=True).experiment
    assert experiment.baseline == "dqn lr=1"


def test_a_users_arguments_arrive_whole_or_are_refused():
    text = "base:\n  env: taxi\n  env.kwargs: {rewards: {%s: 1}, empty: {}}\nvariants: {a: {}}"
    write("own.yaml", text % "a.b")
    assert load(["experiment=own"]).variants[0].config.env.kwargs == {
        "rewards": {"a.b": 1},
        "empty": {},
    }
    write("own.yaml", text % "3")
    with pytest.raises(UserError, match="keys must be text"):
        load(["experiment=own"])


def test_another_environment_in_evaluation_brings_its_threshold():
    results = sweep(
        "env=gym env.id=CartPole-v1 eval.env.id=CartPole-v0 algo=random steps=1 seeds=1"
    )
    assert results.entries[0].threshold == 195


def test_a_multirun_names_what_it_varied():
    variants = load(["algo=dqn,a2c", "algo.lr=1e-3,0.1"], multirun=True).variants
    assert [v.name for v in variants] == [
        "dqn lr=0.001",
        "dqn lr=0.1",
        "a2c lr=0.001",
        "a2c lr=0.1",
    ]


@pytest.mark.parametrize("overrides", ["algo=a2c,random", f"{probe('Match')} smoke=true"])
def test_the_saved_config_runs_again(overrides):
    name = r"""'env.name="\${a}"'"""  # whose ${ is plain text, and must remain so
    results = sweep(f"{overrides} {name} episodes=5 seeds=[2] out=run", multirun=True)
    keys = [entry.config for entry in results.entries]
    for again in (planned("experiment=run/config.yaml"), planned("", config_dir=Path("run"))):
        assert [v.config.model_dump(mode="json") for v in again.experiment.variants] == keys
        assert again.experiment.settings.seed_list == [2]
    evaluated, _ = load_for_evaluation(Path("run"), [])
    assert evaluated.variants[0].config.env.name == "${a}"


def test_help_and_mistakes_do_not_import_torch():
    for arguments, status, text in (("--help", 0, "cartpole"), ("algo.lrr=1", 2, "algo.lr?")):
        line = [sys.executable, "-X", "importtime", "-m", "seedsweep", "run", arguments]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == status and text in done.stdout + done.stderr
        assert not re.search(r"\| +torch$|Traceback", done.stderr, re.MULTILINE)


def test_cfg_and_dry_run_train_nothing():
    assert yaml.safe_load(command("run algo=a2c --cfg job steps=1e3").stdout)["steps"] == 1000
    assert re.search(r"dqn +10 +250 episodes", command("run dry_run=true").stdout)
    assert not list(Path().iterdir())


def test_every_preset_key_has_a_comment():
    for path in (ROOT / "conf").rglob("*.yaml"):
        for line in path.read_text("utf-8").splitlines():
            assert "#" in line or not re.match(r" *(?!defaults)\w+: ", line), f"{path}: {line}"
