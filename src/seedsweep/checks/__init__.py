"""Refusing a config before anything trains, where that takes more than its own values."""
