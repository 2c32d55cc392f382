defaults: [gym, _self_]
id: Pendulum-v1  # swing it up, and hold it there
