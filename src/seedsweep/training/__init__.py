"""The one loop that trains and evaluates every agent in every environment."""
