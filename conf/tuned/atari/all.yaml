steps: 10_000_000  # 40M frames
