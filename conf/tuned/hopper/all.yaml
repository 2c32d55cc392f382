steps: 1_000_000  # the usual budget
