kind: random  # uniform over the legal actions; it learns nothing
