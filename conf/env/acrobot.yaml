defaults: [gym, _self_]
id: Acrobot-v1  # swing the tip above the bar
success:
  terminated: true  # within the registered threshold of -100
