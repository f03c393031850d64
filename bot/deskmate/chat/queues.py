"""Which step serves which queue, which queues share a worker, and which role runs that."""

from functools import partial

from deskmate.chat import escalation, routing
from deskmate.chat.announcements import announce
from deskmate.chat.desk import Desk
from deskmate.chat.posting import post
from deskmate.chat.questions import Answering
from deskmate.chat.scheduled_training import train_round
from deskmate.chat.uploads import take_upload
from deskmate.delivery.jobs import Queue
from deskmate.delivery.workers import Lane, Step
from deskmate.messages import Role
from deskmate.plugins.jobs import run_deferred

DELIVERY_ATTEMPTS = 100  # About three hours of an outage, at the workers' growing waits.


def lanes(desk: Desk) -> dict[Role, list[Lane]]:
    answering = Answering(desk, desk.settings.max_wait_seconds)
    explain, read, upload = answering.explain, partial(routing.read_files, desk), partial(take_upload, desk)
    brief = [
        Step(Queue.ANNOUNCE, partial(announce, desk)),
        Step(Queue.FILE, partial(escalation.file, desk), attempts=20),
    ]
    brief += [Step(Queue.ROUTE.on(name), partial(routing.route, desk), answering.apologize) for name in desk.platforms]
    gateway = [
        Lane(brief, concurrency=4),
        Lane([Step(Queue.READ.on(name), read, partial(read, give_up=True)) for name in desk.platforms]),
        Lane([Step(Queue.UPLOAD.on(name), upload, partial(upload, give_up=True)) for name in desk.platforms]),
        *(
            # Edits have a lower rate limit than posts, and must not hold those up.
            Lane([Step(queue.on(name), partial(post, desk, platform), attempts=DELIVERY_ATTEMPTS)], concurrency=6)
            for name, platform in desk.platforms.items()
            for queue in (Queue.DELIVER, Queue.REVISE)
        ),
    ]
    return {
        Role.GATEWAY: [lane for lane in gateway if lane.steps],
        Role.ANSWERS: [
            Lane([Step(Queue.QUOTE, answering.quote, answering.apologize)], concurrency=max(desk.settings.threads, 2)),
            Lane([Step(Queue.EXPLAIN, explain, partial(explain, give_up=True), attempts=3)], desk.settings.slots),
        ],
        Role.BACKGROUND: [
            Lane([Step(Queue.TRAIN, partial(train_round, desk))]),
            Lane([Step(Queue.PLUGIN, partial(run_deferred, desk.pool, desk.plugins))], concurrency=3),
        ],
    }
