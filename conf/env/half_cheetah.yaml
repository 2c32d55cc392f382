defaults: [gym, _self_]
id: HalfCheetah-v5  # run forward on two legs
