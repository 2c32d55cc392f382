"""The typed config. Defaults live in `conf/`; these classes only say what is allowed."""
