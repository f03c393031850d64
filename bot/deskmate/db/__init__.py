"""Postgres: the connection pool, named queries, migrations, backups and the embedded server."""
