defaults: [gym, _self_]
id: Hopper-v5  # hop forward on one leg
