from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import ALGOS, LEARNERS, brisk, command, evaluated, probe, snapshot, sweep, train
from PIL import Image

import seedsweep
from seedsweep.errors import UserError
from seedsweep.report.analysis import comparison_table
from seedsweep.report.results import combined


@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.parametrize("budget", ["steps=103 eval.every=25", "episodes=11 eval.every=4"])
def test_no_algorithm_passes_its_budget_and_all_share_the_grid(algo, budget):
    copies = "algo.num_envs=4" if algo not in ("random", "tabular_q") else ""
    run = train(f"{brisk(algo)} {copies} {budget}")
    points = [row["eval_at"] for row in run.rows[0]]
    if "steps" in budget:
        assert points == [0, 25, 50, 75, 100, 103]
        assert all(0 <= row["eval_at"] - row["env_steps"] < 4 for row in run.rows[0])
    else:
        assert points == [0, 4, 8, 11]
        assert run.episodes("train")["episode"].tolist() == list(range(11))


def test_a_stuck_policy_is_cut_and_written_as_truncated():
    settings = "algo.hidden=[] steps=1 eval.episodes=1"  # untrained, so it walks into a wall
    episode = train(f"env=cliff_walking {settings}").episodes("eval")[0]
    assert (episode["length"], episode["truncated"]) == (10_000, True)
    assert train(f"env=cliff_walking {settings} eval.max_steps=7").final("mean_length") == 7


def test_success_follows_the_declared_rule():
    line, pole = (train(f"env={env} algo=random steps=500") for env in ("line_world", "cartpole"))
    assert (
        np.concatenate(line.successes("eval")).tolist()
        == line.episodes("eval")["terminated"].tolist()
    )
    assert pole.episodes("eval")["terminated"].all() and pole.final("success_rate") == 0
    folder = sweep(
        "env=gym env.id=CliffWalking-v1 algo=tabular_q steps=5000 seeds=2 eval.max_steps=30"
    ).path
    assert pd.read_csv(folder / "episodes.csv")["success"].isna().all()
    assert pd.read_csv(folder / "summary.csv")["success_rate"].isna().all()


def test_the_random_agent_matches_its_exact_scores():
    run = train("algo=random steps=1 eval.episodes=5000", range(8))
    assert run.final("mean_return").mean() == pytest.approx(0.25307, abs=0.012)
    assert run.final("success_rate").mean() == pytest.approx(0.51752, abs=0.009)
    assert run.final("mean_length").mean() == pytest.approx(13.740, abs=0.12)


def test_epsilon_evaluation_of_the_best_cliff_policy():
    protocol = "eval=epsilon eval.epsilon=0.1 eval.every=1e6 eval.episodes=20000"
    run = train(f"env=cliff_walking algo=tabular_q algo.epsilon_end=1 steps=1e6 {protocol}")
    assert run.final("mean_return") == pytest.approx(-50.80, abs=1.5)


def test_predicted_and_realised_values_are_recorded():
    run = train("algo=tabular_q eval=all_starts")
    assert run.final("discounted_return") == pytest.approx(0.836238, abs=1e-6)
    assert run.final("predicted_value") == pytest.approx(0.836238, abs=1e-3)
    assert run.rows[0][1]["loss"] > 1000 * run.rows[0][-1]["loss"] >= 0


def test_evaluation_can_change_the_environment_alone():
    run = train("algo=tabular_q eval=all_starts eval.env.goal_reward=3")
    assert run.final("mean_return") == pytest.approx(2.95)
    assert run.episodes("train")["episode_return"].max() == 1


def test_saved_policies_repeat_the_final_evaluation_in_a_new_process():
    overrides = f"env=cartpole algo={','.join(LEARNERS)} eval=epsilon steps=1500 seeds=2 out=run"
    trained = sweep(overrides, multirun=True)
    before = snapshot("run")
    command("evaluate run out=again")
    episodes = trained.episodes.query("phase == 'eval'").groupby(["variant", "seed"]).tail(100)
    again = seedsweep.load("again").episodes
    pd.testing.assert_frame_equal(again, episodes.reset_index(drop=True))
    assert snapshot("run") == before


def test_another_protocol_keeps_the_saved_evaluation_environment():
    sweep("algo=tabular_q seeds=1 eval.env.goal_reward=3 out=run")
    results, _ = evaluated("run", "eval=all_starts")
    assert results.summary["mean_return"].item() == pytest.approx(2.95)
    table = (results.path / "table.md").read_text()
    assert "Evaluated with env.goal_reward=3" in table and "Sample efficiency" not in table
    plain, _ = evaluated("run", "eval=all_starts", "eval.env={}")
    assert plain.summary["mean_return"].item() == pytest.approx(0.95)
    both = combined([results, plain])
    assert comparison_table(both).rows[0][-1] == "cannot tell (other environment)"


def test_evaluate_shows_behaviour():
    sweep("algo=tabular_q seeds=2 out=run")
    changes = "eval=all_starts", "eval.episodes=1", "env.step_reward=-0.1"
    results, lines = evaluated("run", *changes, "trajectories=true", "gif=true")
    assert results.summary["mean_return"].item() == pytest.approx(0.75)
    assert "Greedy path of tabular_q, seed 0: 0, 1, 2, 3, 4, 5, 6" in lines
    steps = pd.read_csv(results.path / "trajectories.csv").query("seed == 1 and episode == 3")
    columns = ["step", "observation_0", "action", "reward"]
    assert steps[columns].to_numpy().tolist() == [[0, 3, 1, -0.1], [1, 4, 1, -0.1], [2, 5, 1, 1]]
    assert Image.open(next(results.path.glob("*.gif"))).n_frames == 7


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algo.lr=1", "does not train"),
        ("out=run", "holds something else"),
        ("seeds=[9]", "no saved"),
    ],
)
def test_evaluate_refuses(override, message):
    sweep("algo=tabular_q seeds=1 out=run")
    with pytest.raises(UserError, match=message):
        evaluated("run", override)


def test_an_evaluation_is_not_evaluated_again():
    sweep("algo=tabular_q seeds=1 out=run")
    results, _ = evaluated("run")
    with pytest.raises(UserError, match="Give the folder that trained: run"):
        evaluated(results.path)


def test_a_policy_file_is_never_unpickled():
    class Marker:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    folder = sweep("seeds=1 episodes=5 out=run").path
    [policy] = folder.rglob("policy.npz")
    size = policy.stat().st_size
    np.savez(policy, parameters=np.array([Marker()]))
    policy.write_bytes(policy.read_bytes().ljust(size, b"\0"))
    with pytest.raises(UserError, match="not a policy"):
        evaluated("run")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("overrides", "env", "expected"),
    [
        ("algo=dqn", "seedsweep.envs:LineWorld-v0", lambda steps: 1 - 0.02 * (steps - 1)),
        (f"{probe('Match')} algo=tabular_q steps=200", "probes:Match-v0", lambda steps: 1),
    ],
)
def test_a_loaded_policy_acts_in_a_plain_gymnasium_loop(overrides, env, expected):
    policy, env = seedsweep.load_policy(sweep(f"{overrides} seeds=1").path), gymnasium.make(env)
    for seed in range(10):
        (observation, info), rewards, done = env.reset(seed=seed), [], False
        while not done:
            observation, reward, *ends, info = env.step(policy.act(observation, info))
            rewards.append(reward)
            done = any(ends)
        assert len(rewards) <= 6 and sum(rewards) == pytest.approx(expected(len(rewards)))
