"""Reads a suite from YAML. Every error names its file and line.

`reading` drives the steps: `document` parses a file, `including` gathers the files that it includes,
`namespace` builds the connections and tables, and `checklist` the checks. `for_each` repeats an entry.
`notify` and `schedule` hold the settings of those names, and `writing` writes YAML.
"""
