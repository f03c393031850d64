"""The queues. Jobs are kept and logged, so they carry only ids."""

import procrastinate

from deskmate.store.database import Connection

QUOTE, EXPLAIN = "quote", "explain"


def deliver_queue(platform: str) -> str:
    """One a platform, so that replies wait for a gateway that is connected to it."""
    return f"deliver-{platform}"


class Jobs:
    def __init__(self) -> None:
        self.app = procrastinate.App(connector=procrastinate.PsycopgConnector())

    async def defer(
        self, connection: Connection, queue: str, inbox_id: int, *, in_order_with: str, priority: int = 0
    ) -> None:
        """In the caller's transaction, so that the job exists exactly if its rows do."""
        job = self.app.configure_task(
            queue, queue=queue, lock=f"{queue}:{in_order_with}", priority=priority, connection=connection
        )
        await job.defer_async(inbox_id=inbox_id)
