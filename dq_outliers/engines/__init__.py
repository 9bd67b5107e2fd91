"""Statistics and predicates as values, and the tables that evaluate them.

The modules here are the interface that rules see. `memory` and `pushdown` are the two backends,
and `opening` chooses between them.
"""
