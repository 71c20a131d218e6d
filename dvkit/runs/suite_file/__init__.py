"""Suites: checks with their connections and settings, from Python or from a YAML file."""
