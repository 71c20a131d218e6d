"""The checks. Each file here is one check, named as in YAML, and is found by that name.

`base` holds the base classes and what several checks share, and `vault` what the Data Vault checks share.
`pattern.py` is a short example. After adding a check, run `make reference`.
"""
