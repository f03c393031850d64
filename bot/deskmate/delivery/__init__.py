"""The inbox, the job queues and the outbox: what is stored is dealt with once, and what is said is posted once."""
