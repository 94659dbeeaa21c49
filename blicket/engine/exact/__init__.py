"""Exact probabilities for the programs that no tape can give: those with shared facts, numbers or rules.

`scopes` finds a program's variables, and `meanings` says in which of their worlds each answer holds. `compiling` does
that over decision diagrams, for a circuit that serves any probabilities. `inference` runs a batch through them.
"""
