"""Detects whether a message is about its author's private circumstances, so that only instructors see it.

A doubtful message counts as personal, since that costs no more than hiding it from the other staff.
"""

import re

from deskmate.inference.calibration import probabilities
from deskmate.inference.encoders import Vector

_PERSONAL_FROM = 0.3
_OF_ONESELF = re.compile(r"(?i)\b(I|I['’]?m|I['’]?ve|me|my|mine|myself)\b")
_PRIVATE = re.compile(
    r"""(?ix)\b(
      sick|ill(ness)?|unwell|covid|flu|fever|migraines?|concussion|mono|injur\w+|surgery|hospital\w*|(?-i:ER|ICU)
    | doctors?|dentist|medic(al|ations?|ine)|meds|diagnos\w+|therap\w+|counsell?\w+|pregnan\w+|miscarri\w+|accident
    | cancer|chemo\w*|chronic|infection|seizures?|poisoning|urgent\ care|tested\ positive|broke\ my|rehab|relapse\w*
    | anxiety|panic|depress\w+|mental|adhd|autis\w+|dyslex\w+|ptsd|ocd|bipolar|disorder|disabilit\w+|accomm?odations?
    | died|dying|death|passed\ away|funeral|bereave\w+|grie(f|ving)|emergency|divorce|custody|child\ ?care|caregiver
    | (family|personal|private|health)\ (issues?|matters?|problems?|reasons?|situation|stuff|crisis|circumstances)
    | afford|financial|scholarship|evict\w+|homeless|rent|laid\ off|(lost|lose)\ my\ (job|housing|funding|aid)
    | visa|immigra\w+|deport\w+|asylum|court|jury|arrest\w*|police|probation|deploy(ed|ment)|religio\w+
    | harass\w+|bull(y|ied|ying)|stalk\w+|assault\w*|abus\w+|discriminat\w+|racist|sexist|threat\w+|unsafe
    | uncomfortable|inappropriate\w*|accus\w+|flagged|misconduct|reported\ (me|for)|pronouns|deadname\w*
    | privately|confidential\w*|in\ private|unfair\w*
    )\b"""
)
_OWN_CASE = re.compile(
    r"""(?ix)
      \bmy\ (mom|mum|mother|dad|father|parents?|grand\w+|sister|brother|son|daughter|kids?|child|baby|wife|husband
            |boyfriend|girlfriend|uncle|aunt|family)\b
    | \bmy\ (\w+\ ){0,2}(grades?|scores?|marks?|gpa)\b(?!\W*$)
      .{0,40}\b(wrong|low|missing|incorrect|zero|dropped|mistake|only|shows?|says|changed?|\d+)\b
    | \b(why|what)(['’]?s|\ is|\ was)\ my\ (\w+\ ){0,2}(grade|score|mark)\b
    | \b(I|me)\ (\w+\ )?(got|scored|received|have|lost|was\ given)\ (an?\ |only\ )?
      (\d+(\.\d+)?\ ?(%|/|out\ of|on|points|marks)|(?-i:[B-F])[+-]?\ (on|in|for)|zero)
    | \b(gave|docked|graded|marked|failed)\ me\b | \b(regrade|re-?mark|dispute|appeal|contest)\w*\ (of\ )?my\b
    | \bmy\ \w+(\ \w+)?\ (was|got)\ (graded|marked) | \b(I['’]?m|I\ am|am\ I)\ (\w+\ ){0,2}fail(ing)?\b
    | \bI\ (failed|cheated|copied)\b
    | \bmy\ ((lab|project|group|team)\ ?)?(TA|tutor|grader|partner|teammates?|mates?|members?)\ (\w+\ )?
      (keeps?|hasn|has\ not|won|isn|is\ not|never|refus|doesn|didn|copied|yell|made|said\ some|ghost|stole)
    | \b(can|could|may)\ I\ (please\ )?(get|have)\ an\ (extension|incomplete)\b.{0,80}\b(because|since|my|I)\b
    """
)


def sounds_personal(message: str) -> bool:
    """Judges by patterns of words alone, for callers that have no embedding."""
    return bool(_OWN_CASE.search(message) or (_OF_ONESELF.search(message) and _PRIVATE.search(message)))


def personal_features(message: str, vector: Vector) -> list[float]:
    return [*vector, 0.2 * sounds_personal(message), 0.2 * bool(_OF_ONESELF.search(message))]


def is_personal(message: str, vector: Vector) -> bool:
    if sounds_personal(message):
        return True
    return probabilities("personal", personal_features(message, vector))["personal"] >= _PERSONAL_FROM
