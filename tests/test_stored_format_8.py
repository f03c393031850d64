"""What the release with format 8 stored: documents, a correction, an open ticket, ratings and a course's settings."""

from chats import slack_chat
from conftest import load_stored


async def test_it_opens_whole_and_the_course_goes_on(settings):
    load_stored(settings, "format-8")
    async with slack_chat(settings) as chat:
        documents = await chat.app.library.documents()
        assert [(row.document, row.audience) for row in documents] == [("key.txt", "staff"), ("plan.txt", "students")]
        assert "Night line 555 0100" in await chat.command("prof", "qa", "settings")
        assert "Is there a parking fee?" in await chat.command("prof", "qa", "queue")
        assert "May 9" in (await chat.ask("di", "qa", "When is the essay due?"))[0].text
        assert await chat.sql("SELECT rating FROM ratings ORDER BY 1") == [{"rating": "down"}, {"rating": "up"}]
        assert await chat.sql("SELECT 1 FROM answers WHERE tool IS NOT NULL AND text = '12 × 7 = 84'")
