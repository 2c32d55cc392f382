"""What the commands do. `run.py` has the whole way: request, plan, train, report."""
