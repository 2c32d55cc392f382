defaults: [gym, _self_]
id: Taxi-v4  # add legal_actions: true to use its action mask
success:
  terminated: true  # delivering the passenger
  min_return: null  # whatever it cost
