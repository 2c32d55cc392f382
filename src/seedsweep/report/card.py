"""The model card's tables: what was run, how it was judged, and what it cost."""

from seedsweep.config.trees import flattened
from seedsweep.report.entry import Entry
from seedsweep.report.formats import Table, number, setting
from seedsweep.report.results import Results


def _protocol(entry: Entry) -> list[str]:
    protocol = entry.config["eval"]
    actions = f"ε-greedy, ε = {protocol['epsilon']}" if protocol["epsilon"] else protocol["policy"]
    starts = "from each start state" if protocol["starts"] == "all" else "from held-out reset seeds"
    episodes = f"{protocol['final_episodes']} final, {protocol['episodes']} periodic, {starts}"
    return [entry.budget, actions, episodes, entry.changes or "none"]


def protocol_table(results: Results) -> Table:
    headers = ["env", "variant", "budget", "actions", "episodes", "changes for evaluation"]
    table = Table("Protocol", headers, labels=len(headers))
    for env, entries in results.by_env.items():
        protocols = {entry.name: _protocol(entry) for entry in entries}
        first = protocols[entries[0].name]
        if all(protocol == first for protocol in protocols.values()):
            protocols = {"all": first}
        for name, protocol in protocols.items():
            table.add(env, name, *protocol)
    return table


def _differing_keys(entries: list[Entry]) -> dict[str, list[str]]:
    """Each key on which the entries differ, with every entry's value."""
    configs = [flattened(entry.config) | {"code": entry.code} for entry in entries]
    differing = {}
    for key in dict.fromkeys(key for config in configs for key in config if key != "algo.name"):
        values = [config.get(key, "n/a") for config in configs]
        if any(value != values[0] for value in values):
            differing[key] = list(map(setting, values))
    return differing


def difference_tables(results: Results) -> list[Table]:
    tables = []
    for env, entries in results.by_env.items():
        rows = [[key, *values] for key, values in _differing_keys(entries).items()]
        headers = ["key", *(entry.name for entry in entries)]
        tables.append(Table(f"Keys that differ in {env}", headers, rows, labels=1))
    return tables


def shared_tables(results: Results) -> list[Table]:
    tables = []
    for env, entries in results.by_env.items():
        differing, config = _differing_keys(entries), flattened(entries[0].config)
        keys = [key for key in config if key not in differing and not key.endswith(".name")]
        rows = [[key, setting(config[key])] for key in keys]
        tables.append(Table(f"Settings shared in {env}", ["key", "value"], rows))
    return tables


def cost_table(results: Results) -> Table:
    headers = ["env", "variant", "steps", "updates", "worker seconds", "device"]
    table = Table("Cost, over all seeds", headers)
    for entry in results.entries:
        totals = [number(entry.final(column).sum(), 0) for column in ("env_steps", "updates")]
        seconds = sum(result.seconds for result in entry.seeds.values())
        table.add(entry.env, entry.name, *totals, number(seconds, 1), entry.config["device"])
    return table


def trouble_table(results: Results) -> Table:
    headers = ["env", "variant", "seed", "status", "last saved evaluation, at step", "its return"]
    table = Table("Failed and unfinished seeds", headers, labels=4)
    for entry in results.entries:
        for seed, result in entry.seeds.items():
            if result.status != "finished":
                last = result.evaluations[-1] if result.evaluations else {}
                cells = [number(last.get("env_steps"), 0), number(last.get("mean_return"))]
                table.add(entry.env, entry.name, str(seed), result.failure or "unfinished", *cells)
    return table
