"""This package's named queries. db/queries.py says how they are written and called."""

from deskmate.db.queries import queries_in

__getattr__ = queries_in(__name__)
