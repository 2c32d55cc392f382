"""Run a torch function once, list its operations, and from then on run the list in one kernel.

`tracer` decides when, and `watch` checks that nothing is frozen by mistake. `recorder` lists the
operations, which `rules` reduces to a few kinds. `program` lays them out in memory as
instructions, and `machine` runs those, from `formulas` and `vectors`. Nothing here knows of RL.
"""
