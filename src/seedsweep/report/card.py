"""The model card's tables: what was run, how it was judged, and what it cost."""

import statistics
from collections import defaultdict
from typing import Any

import numpy as np

from seedsweep.config.run import flattened
from seedsweep.report.formats import Table, interval, number
from seedsweep.report.results import Entry, Results, differing_keys
from seedsweep.report.statistics import mean_interval


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "n/a" if value is ... else "null" if value is None else str(value)


def _protocol(entry: Entry) -> list[str]:
    protocol = entry.config["eval"]
    actions = f"ε-greedy, ε = {protocol['epsilon']}" if protocol["epsilon"] else protocol["policy"]
    starts = "from each start state" if protocol["starts"] == "all" else "from held-out reset seeds"
    episodes = f"{protocol['final_episodes']} final, {protocol['episodes']} periodic, {starts}"
    return [entry.budget, actions, episodes, entry.changes or "none"]


def protocol_table(results: Results) -> Table:
    rows = []
    for env, entries in results.by_env.items():
        protocols = {entry.name: _protocol(entry) for entry in entries}
        if all(protocol == protocols[entries[0].name] for protocol in protocols.values()):
            protocols = {"all": protocols[entries[0].name]}
        rows += [[env, name, *protocol] for name, protocol in protocols.items()]
    headers = ["env", "variant", "budget", "actions", "episodes", "changes for evaluation"]
    return Table("Protocol", headers, rows, labels=len(headers))


def difference_tables(results: Results) -> list[Table]:
    tables = []
    for env, entries in results.by_env.items():
        rows = [[key, *map(_shown, values)] for key, values in differing_keys(entries).items()]
        headers = ["key", *(entry.name for entry in entries)]
        tables.append(Table(f"Keys that differ in {env}", headers, rows, labels=1))
    return tables


def shared_tables(results: Results) -> list[Table]:
    tables = []
    for env, entries in results.by_env.items():
        differing, config = differing_keys(entries), flattened(entries[0].config)
        keys = [key for key in config if key not in differing and not key.endswith(".name")]
        rows = [[key, _shown(config[key])] for key in keys]
        tables.append(Table(f"Settings shared in {env}", ["key", "value"], rows))
    return tables


def cost_table(results: Results) -> Table:
    rows = []
    for entry in results.entries:
        totals = [number(entry.final(column).sum(), 0) for column in ("env_steps", "updates")]
        seconds = sum(result.seconds for result in entry.seeds.values())
        rows.append([entry.env, entry.name, *totals, number(seconds, 1), entry.config["device"]])
    headers = ["env", "variant", "steps", "updates", "worker seconds", "device"]
    return Table("Cost, over all seeds", headers, rows)


def trouble_table(results: Results) -> Table:
    rows = []
    for entry in results.entries:
        for seed, result in entry.seeds.items():
            if result.status != "finished":
                last = result.evaluations[-1] if result.evaluations else {}
                cells = [number(last.get("env_steps"), 0), number(last.get("mean_return"))]
                rows.append(
                    [entry.env, entry.name, str(seed), result.failure or "unfinished", *cells]
                )
    headers = ["env", "variant", "seed", "status", "last saved evaluation, at step", "its return"]
    return Table("Failed and unfinished seeds", headers, rows, labels=4)


def search_tables(results: Results) -> list[Table]:
    if not (search := results.manifest.get("search")) or len(results.manifests) > 1:
        return []
    winners = {entry.saved["key"] for entry in results.entries}
    tried, by_value, places = list[list[str]](), defaultdict(list), results.decimals("mean_return")
    bold = set()
    for row in search["candidates"]:
        settings = " ".join(f"{key}={_shown(value)}" for key, value in row["settings"].items())
        failed = row["mean"] is None
        possible = results.by_env[row["env"]][0].possible("mean_return")
        score = (
            "failed"
            if failed
            else interval(mean_interval(np.array(row["scores"]), *possible), places)
        )
        if row["key"] in winners:
            bold.add((len(tried), 3))
        tried.append([row["env"], row["variant"], settings, score, "yes" * (row["key"] in winners)])
        for key, value in () if failed else row["settings"].items():
            by_value[row["env"], row["variant"], key, _shown(value)].append(row["mean"])
    sensitivity = [
        [*names, number(statistics.fmean(means), places), number(max(means), places)]
        for names, means in sorted(by_value.items(), key=lambda item: _numerically(*item[0]))
    ]
    note = (
        f"By {search['metric']} return on {search['seeds']} validation seeds from "
        f"{search['first_seed']}. A best score is biased upward, so the results use other seeds."
    )
    names = ["env", "variant"]
    return [
        Table(
            "Search", [*names, "settings", "score", "winner"], tried, [note], labels=3, best=bold
        ),
        Table("Sensitivity", [*names, "key", "value", "mean score", "best"], sensitivity, labels=4),
    ]


def _numerically(env: str, variant: str, key: str, value: str) -> tuple[Any, ...]:
    try:
        return env, variant, key, float(value), ""
    except ValueError:
        return env, variant, key, 0.0, value
