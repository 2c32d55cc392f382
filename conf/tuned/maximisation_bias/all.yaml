episodes: 300  # as in the book
