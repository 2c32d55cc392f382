defaults: [gym, _self_]
id: LunarLander-v3  # land between the flags
