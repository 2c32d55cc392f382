defaults: [gym, _self_]
id: Acrobot-v1  # swing the tip above the bar
success:
  min_return: -100  # the registered threshold
