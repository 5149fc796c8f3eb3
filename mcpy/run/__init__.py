"""Stage 6: bring a plan's outputs up to date, and run them.

A build that has nothing to do loads little but this folder. Its modules therefore import `typing`,
`dataclasses`, `json`, `re`, `subprocess` and the other stages only where they need them.
"""
