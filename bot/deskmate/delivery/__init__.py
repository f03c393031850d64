"""The inbox, the job queues and the outbox: one stored question gets one reply."""
