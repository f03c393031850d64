"""The named queries on gaps."""

from deskmate.db.queries import queries_in

__getattr__ = queries_in(__name__)
