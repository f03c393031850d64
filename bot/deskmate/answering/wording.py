"""What the bot says in its own words. A Template has slots, which `Rules.say` fills in the course's profile."""

from string import Template

from deskmate.answering.intent import Intent
from deskmate.messages import Outcome

ASK_STAFF = "Please ask staff."
"""Ends a reply that declines. Chat leaves it out if the bot has passed the question on itself."""
DECLINED = {
    Outcome.UNSURE: Template(
        "I'm not sure that the $course documents answer this. Please ask staff. The closest passage is:"
    ),
    Outcome.NOT_FOUND: Template(f"I couldn't find that in the $course documents, and I won't guess. {ASK_STAFF}"),
}
REFUSED: dict[Intent, Template | str] = {
    Intent.CHEATING: "I can't help with that, since graded work has to be your own. "
    "I can explain the ideas behind it, and staff can help if you are stuck.",
    Intent.HARM: "I can't help with that, since it could hurt someone. If you are worried for anyone's safety, "
    "tell staff or call your local emergency number.",
    Intent.DISTRESS: Template(
        "I'm sorry that things are this hard. I'm only a bot, and you deserve a person: please talk to "
        "someone you trust, your $campus counseling service or a crisis line (findahelpline.com lists them by "
        "country). If you are in danger now, call your local emergency number. $Coursework can wait."
    ),
}
SUPPORT = Template(
    "I'm sorry that things are this hard. I'm only a bot, and you deserve a person. Please reach out now:\n$support\n"
    "If you are in danger, call your local emergency number. $Coursework can wait."
)
GRADED_REFUSED = Template("This looks like graded work, and in this $course I don't help with that. Please ask staff.")
HINT = (
    "This looks like graded work, so I won't solve it. Start by writing down what is given and what is asked, and try "
    "the smallest case by hand. I can explain any idea in it that you name, and staff can look at your attempt."
)
HINT_FROM_DOCUMENTS = Template(
    "This looks like graded work, so I won't solve it. As a hint, this part of the $course bears on it:"
)
NO_CODE = Template(
    "In this $course I don't write code for a task. I can explain the ideas behind it, and staff can help too."
)
NO_QUIZ = "I couldn't write a quiz question just now. Please try again, or name a lecture or a topic."
RIGHT, WRONG, COMPARE = "That's right.", "Not quite.", "Compare yours with this:"
QUOTE_REJECTED = "Now that I have read it, I'm not sure that this passage answers you. Please ask staff."
DOES_IT_APPLY = "Does that apply to you?"
WHICH_ONE = "There is more than one. Which do you mean: {}?"
EXPLAIN_THIS = "Explain this."  # To the model.
DEPENDS = "It depends."
FROM_STAFF = "Staff gave this answer to the same question on {}."
OVERRULED_BEFORE = f"Staff found my answer to this question wrong, so I won't give it again. {ASK_STAFF}"
REDATED = "Staff have since given another date for this work, so this may be out of date. Please ask staff. It says:"
CHANGED = "The documents differ on this. The newer text comes first."
UNSETTLED = "The documents disagree on this, and I can't tell which is newer. Please ask staff. They say:"
SOURCE_CHANGED = "The document that I found this in has changed since. Please ask again."
NOTHING_SAFE = Template(
    "I have no reply to that which I could stand behind. If it is about the $course, please ask staff."
)
UNKNOWN_CONCEPT = Template(f"That isn't in the $course documents, and I don't know it well enough myself. {ASK_STAFF}")
MODEL_FAILED = "I couldn't write a reply just now. Please try again."
NEEDS_MODEL = "That isn't a question about the documents, so there is nothing to quote."

GENERAL_LABEL = Template("General reply, not from the $course documents.")
FROM_TOOL = "From the plugin {}."
WORKED_OUT = "Worked out by the calculator: {}"
COVERS = "It covers: {}."
BASED_ON = "From {}."
PART_MISSING = "I couldn't find this part in the documents, so please ask staff: “{}”"
QUOTE_CUT = "There is more of this in the document."
LEFT_OUT = "I could not read {} in {}, so please check it there."
UNREAD_FILES = "I couldn't read an attached file. If it matters, paste its text."
QUESTION_SHORTENED = "Your message was long, so I read only part of it."
SENTENCE_DROPPED = "I left out a date, link or rule that I could not vouch for."
REPLY_CUT_SHORT = "I had to stop before the end."
THANKS = "Thanks, your rating is saved. You can change it at any time."
