"""The function that serves each job queue, the queues that share a worker, and the role that runs each worker."""

from collections.abc import Awaitable, Callable
from functools import partial

from deskmate.app import App
from deskmate.chat.background.training import run_queued_training, run_training
from deskmate.chat.incoming import questions, routing
from deskmate.chat.incoming.announcements import announce
from deskmate.chat.incoming.uploads import take_upload
from deskmate.chat.posts.compose import post
from deskmate.delivery import inbox
from deskmate.delivery.jobs import Queue
from deskmate.delivery.workers import Lane, Step
from deskmate.messages import Role
from deskmate.plugins.jobs import run_deferred
from deskmate.tickets import referrals

DELIVERY_ATTEMPTS = 100  # With the growing waits between attempts, this outlasts an outage of three hours.


def lanes(app: App) -> dict[Role, list[Lane]]:
    def for_message(work: Callable[..., Awaitable[None]], **options: bool) -> Callable[[int], Awaitable[None]]:
        async def run(inbox_id: int) -> None:
            message = await app.pool.run(inbox.load, inbox_id)
            if message:
                await work(app, message, **options)

        return run

    def on_each_platform(queue: Queue, work: Callable[..., Awaitable[None]]) -> list[Step]:
        return [Step(queue.on(name), for_message(work), for_message(work, give_up=True)) for name in app.platforms]

    answerer, apologize = questions.Answerer(), for_message(questions.apologize)
    quote = Step(Queue.QUOTE, for_message(answerer.quote), apologize)
    explain = Step(
        Queue.EXPLAIN, for_message(answerer.explain), for_message(answerer.explain, give_up=True), attempts=3
    )
    brief = [
        Step(Queue.ANNOUNCE, for_message(announce)),
        Step(Queue.FILE, partial(referrals.file_referral, app.pool, app.outbox, app.encoders), attempts=20),
        *(Step(Queue.ROUTE.on(name), for_message(routing.route), apologize) for name in app.platforms),
    ]
    gateway = [
        Lane(brief, concurrency=4),
        Lane(on_each_platform(Queue.READ, routing.read_files)),
        Lane(on_each_platform(Queue.UPLOAD, take_upload)),
        *(
            # Edits have a lower rate limit than posts, and must not hold those up.
            Lane([Step(queue.on(name), partial(post, app, platform), attempts=DELIVERY_ATTEMPTS)], concurrency=6)
            for name, platform in app.platforms.items()
            for queue in (Queue.DELIVER, Queue.REVISE)
        ),
    ]
    return {
        Role.GATEWAY: [lane for lane in gateway if lane.steps],
        Role.ANSWERS: [Lane([quote], max(app.settings.threads, 2)), Lane([explain], app.settings.slots)],
        Role.BACKGROUND: [
            Lane(
                [
                    Step(Queue.TRAIN, partial(run_training, app)),
                    Step(Queue.TRAIN_COURSE, partial(run_queued_training, app)),
                ]
            ),
            Lane([Step(Queue.PLUGIN, partial(run_deferred, app.pool, app.plugins))], concurrency=3),
        ],
    }
