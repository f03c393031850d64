"""What the desk's steps work with."""

from dataclasses import dataclass, field

from deskmate.answering.conversation import Conversation
from deskmate.courses.channels import Channels
from deskmate.db.pool import Pool
from deskmate.delivery.jobs import Jobs
from deskmate.delivery.outbox import Outbox
from deskmate.delivery.platform import Platform
from deskmate.documents.library import Library
from deskmate.documents.sandbox import ReaderProcess
from deskmate.inference.encoders import Encoders
from deskmate.inference.registry import Registry
from deskmate.messages import Identity
from deskmate.plugins.runner import PluginRunner
from deskmate.settings import Settings


@dataclass(frozen=True)
class Desk:
    settings: Settings
    registry: Registry
    plugins: PluginRunner
    pool: Pool
    jobs: Jobs
    outbox: Outbox
    channels: Channels
    conversation: Conversation
    encoders: Encoders
    library: Library
    reader: ReaderProcess
    """For students' files and pictures of pages, which must not wait for a book that staff have uploaded."""
    platforms: dict[str, Platform] = field(default_factory=dict)
    unstored_on: set[str] = field(default_factory=set)
    """The platforms from which a message could not be stored, and must be fetched again."""

    async def name_of(self, person: Identity | None) -> str:
        if not person:
            return "somebody who has left"
        platform = self.platforms.get(person.platform)
        return await platform.name_of(person.user) if platform else person.user
