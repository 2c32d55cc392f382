"""The CPU back end of the stacked MLP. No algorithm lives here.

`simd` emits vector instructions, `dense` builds matrix products from them, `mlp` runs the
forward and backward passes, and `optimiser` takes the step. Every sum runs in a fixed order
within one seed, so a seed's bytes do not depend on its group.
"""
