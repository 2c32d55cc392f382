"""A seed's result depends on the config and the seed, and on nothing else."""

import probes
import pytest
from helpers import (
    ALGOS,
    FURTHER,
    LEARNERS,
    brisk,
    command,
    config_of,
    csv_bytes,
    finish,
    probe,
    sweep,
    train,
)

from seedsweep.store import snapshots
from seedsweep.training.trainer import Trainer

SETUPS = {
    "compiled": "env=cartpole steps=1500",
    "episodes": "env=line_world episodes=40",
    "python": "env=gym env.id=Blackjack-v1 steps=300",
}


def everything(run, seed):
    episodes = [run.episodes(phase, seed).tolist() for phase in ("train", "eval")]
    return episodes, repr(run.rows[seed]), run.weights(seed)


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("algo", ALGOS)
def test_earlier_seeds_change_nothing(algo, setup):
    overrides = f"{SETUPS[setup]} {brisk(algo)} eval.episodes=3"
    among = train(overrides, [3, 0, 7])
    for seed in (0, 7):
        assert everything(train(overrides, [seed]), seed) == everything(among, seed)
    assert everything(among, 0) != everything(among, 3)


@pytest.mark.parametrize(
    "overrides",
    [
        "algo=dqn algo.num_envs=3 algo.n_step=3 algo.target_tau=0.1 algo.batch_size=70 episodes=30",
        "algo=reinforce algo.num_envs=3 algo.entropy_weight=0.1 env=maximisation_bias episodes=60",
        "algo=dueling_dqn env=maximisation_bias algo.learning_starts=8 episodes=60",
        "algo.agent=own:Jittered steps=100",
        "algo=a2c algo.network=own:Noisy steps=200",
        "algo=dqn algo.network=own:Noisy steps=100",
    ],
)
def test_earlier_seeds_change_nothing_in_odd_setups(overrides):
    assert everything(train(overrides, [4]), 4) == everything(train(overrides, [1, 4]), 4)


@pytest.mark.parametrize("budget", ["steps=500", "episodes=40"])
@pytest.mark.parametrize("algo", LEARNERS)
def test_evaluating_does_not_change_training(algo, budget):
    rare, often = (train(f"{brisk(algo)} {budget} eval.every={n}", [0, 1]) for n in (1000, 7))
    assert rare.episodes("train").tolist() == often.episodes("train").tolist()
    assert rare.weights() == often.weights()


def test_reset_seeds_are_disjoint_across_seeds_copies_and_evaluation():
    settings = "algo=a2c algo.num_envs=3 steps=90 eval.every=90 eval.episodes=7"
    config = config_of(f"{probe('Clock')} {settings}")
    probes.Clock.seeds.clear()
    finish(Trainer(config, seed) for seed in range(3))
    # Both of a seed's evaluations play the same seven episodes.
    assert len(set(probes.Clock.seeds)) == len(probes.Clock.seeds) - 3 * 7 == 3 * (30 + 7)
    assert sum(seed % 2 for seed in set(probes.Clock.seeds)) == 3 * 7


def test_evaluation_starts_are_shared_by_variants_but_not_by_seeds():
    first, second = (
        train(f"algo={a} eval.every=250 eval.episodes=100", [0, 1]) for a in ("dqn", "tabular_q")
    )
    lengths = [
        run.episodes("eval", s)["length"][-100:].tolist() for run in (first, second) for s in (0, 1)
    ]
    assert lengths[0] == lengths[2] != lengths[1] == lengths[3]


def test_the_number_of_workers_changes_nothing():
    overrides = f"{probe('Match')} algo={','.join(ALGOS)} steps=1200 seeds=3 eval.every=600"
    sweep(f"{overrides} out=one", multirun=True)
    two = command(f"run -m {overrides} workers=2 out=two")
    assert csv_bytes("one") == csv_bytes("two")
    assert two.stdout.count("3 of 3") == len(ALGOS)


def test_evaluating_does_not_move_the_generators_that_training_draws_from():
    overrides = "algo.agent=own:Restless algo.network=own:Dropping episodes=10"
    rare, often = (train(f"{overrides} eval.every={n}") for n in (10, 1))
    assert rare.weights() == often.weights()


@pytest.mark.parametrize("algo", [*ALGOS, "dqn algo.replay=false", "dqn algo.backend=torch"])
def test_a_reused_trainer_gives_what_a_new_one_does(algo):
    overrides = f"env=cartpole algo={algo} steps=1500"
    used = train(overrides, [3]).trainer
    snapshots.reuse(used, 7)
    assert everything(finish([used]), 7) == everything(train(overrides, [7]), 7)


@pytest.mark.parametrize(("env", "algo"), FURTHER)
def test_neither_an_earlier_seed_nor_evaluating_changes_the_further_agents(env, algo):
    overrides = f"env={env} {brisk(algo)} steps=300 env.max_steps=40 eval.episodes=2"
    used, often = train(overrides, [3]).trainer, train(f"{overrides} eval.every=7", [7])
    snapshots.reuse(used, 7)
    assert everything(again := finish([used]), 7) == everything(train(overrides, [7]), 7)
    assert again.weights(7) == often.weights(7)
