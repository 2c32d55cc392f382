defaults: [gym, _self_]
id: MountainCarContinuous-v0  # rock the car up the hill, with little fuel
