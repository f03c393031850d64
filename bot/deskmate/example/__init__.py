"""The course that `deskmate chat --example` opens."""
