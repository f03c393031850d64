"""Which step serves which queue, which queues share a worker, and which role runs that."""

from functools import partial

from deskmate.app import App
from deskmate.chat.background.training import train_round
from deskmate.chat.incoming import routing
from deskmate.chat.incoming.announcements import announce
from deskmate.chat.incoming.questions import Answering
from deskmate.chat.incoming.uploads import take_upload
from deskmate.chat.posts.compose import post
from deskmate.delivery.jobs import Queue
from deskmate.delivery.workers import Lane, Step
from deskmate.messages import Role
from deskmate.plugins.jobs import run_deferred
from deskmate.tickets import referrals

DELIVERY_ATTEMPTS = 100  # About three hours of an outage, at the workers' growing waits.


def lanes(app: App) -> dict[Role, list[Lane]]:
    answering = Answering(app, app.settings.max_wait_seconds)
    explain, read, upload = answering.explain, partial(routing.read_files, app), partial(take_upload, app)
    brief = [
        Step(Queue.ANNOUNCE, partial(announce, app)),
        Step(Queue.FILE, partial(referrals.file, app.pool, app.outbox), attempts=20),
    ]
    brief += [Step(Queue.ROUTE.on(name), partial(routing.route, app), answering.apologize) for name in app.platforms]
    gateway = [
        Lane(brief, concurrency=4),
        Lane([Step(Queue.READ.on(name), read, partial(read, give_up=True)) for name in app.platforms]),
        Lane([Step(Queue.UPLOAD.on(name), upload, partial(upload, give_up=True)) for name in app.platforms]),
        *(
            # Edits have a lower rate limit than posts, and must not hold those up.
            Lane([Step(queue.on(name), partial(post, app, platform), attempts=DELIVERY_ATTEMPTS)], concurrency=6)
            for name, platform in app.platforms.items()
            for queue in (Queue.DELIVER, Queue.REVISE)
        ),
    ]
    return {
        Role.GATEWAY: [lane for lane in gateway if lane.steps],
        Role.ANSWERS: [
            Lane([Step(Queue.QUOTE, answering.quote, answering.apologize)], concurrency=max(app.settings.threads, 2)),
            Lane([Step(Queue.EXPLAIN, explain, partial(explain, give_up=True), attempts=3)], app.settings.slots),
        ],
        Role.BACKGROUND: [
            Lane([Step(Queue.TRAIN, partial(train_round, app))]),
            Lane([Step(Queue.PLUGIN, partial(run_deferred, app.pool, app.plugins))], concurrency=3),
        ],
    }
