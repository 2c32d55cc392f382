defaults: [gym, _self_]
id: MountainCar-v0  # rock the car up the hill
success:
  terminated: true  # reaching the flag
  min_return: null  # however long it took
