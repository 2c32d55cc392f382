episodes: 250  # the budget of the lesson
