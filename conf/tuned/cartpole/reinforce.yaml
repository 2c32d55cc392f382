steps: 300_000  # training budget
