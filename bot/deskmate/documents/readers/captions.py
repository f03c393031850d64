"""SRT and WebVTT captions, joined into sentences and cited by the time at which they are spoken."""

import html
import re
import textwrap
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from deskmate.plugin import Block, DeskmateError, decode
from deskmate.text import printable, sentence_ends

BLOCK_CHARACTERS = 450
_PAUSE_SECONDS = 30  # After a longer silence, the time of the words before it would mislead.
_TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"
_TIMING = re.compile(rf"{_TIME}\s*(?:--?|[–—])>\s*{_TIME}")
_STAMP = re.compile(
    rf"(\[[^\]\d]{{1,40}}\] |(?:[^\W\d][^\s\d]* +){{1,4}}(?=[\d:()]+$))?[\[(]?{_TIME}[\])]?"
    r"(?:\s*[-–:]\s|\s|$)(?![ap]\.?m\b)"
)
"""A time at the start of a line, or after a speaker's name."""
_NOT_SPOKEN = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]{1,80})>")
_TAG = re.compile(r"(?i)</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]{0,200})?>|<[\d:.]{5,13}>|\{\\[^{}]{0,80}\}")


def read_captions(data: bytes) -> Iterator[Block]:
    text = printable(decode(data))
    cues = list(_cues(text))
    if text.strip() and not cues and not text.lstrip().startswith("WEBVTT"):
        raise DeskmateError("it has no times such as 00:01:02,500 --> 00:01:04,000; export the captions again")
    return _stretches(_spoken(cues))


def transcript_blocks(text: str) -> list[Block]:
    """The blocks of a transcript that was pasted into a text file. There are none if the text is not one."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if sum(bool(_TIMING.match(line)) for line in lines) > max(2, len(lines) / 8):
        first = next(index for index, line in enumerate(lines) if _TIMING.match(line))
        return [*map(Block, lines[: first - lines[first - 1].isdigit()]), *_stretches(_spoken(list(_cues(text))))]
    stamps = {index: stamp for index, line in enumerate(lines) if (stamp := _STAMP.match(line))}
    times = [_seconds(*stamp.groups()[1:5]) for stamp in stamps.values()]
    # A timetable has times too, but they are round, or else each is followed on its line by a title.
    has_titles = all(lines[index][stamp.end() :][:1].isupper() and not stamp[2] for index, stamp in stamps.items())
    is_uneven = any(time % 5 for time in times) and not has_titles
    is_recording = len(times) > 2 and times == sorted(times) and (times[0] < 60 or is_uneven)
    if not is_recording or len(stamps) < len(lines) / 5 or sum(len(line.split()) for line in lines) < 5 * len(stamps):
        return []
    cues = []
    for (start, stamp), end, time in zip(stamps.items(), [*list(stamps)[1:], len(lines)], times, strict=True):
        speaker = f"<v {stamp[1].strip(' :[]')}>" if stamp[1] else ""
        cues.append((time, time, [speaker, lines[start][stamp.end() :], *lines[start + 1 : end]]))
    return [*map(Block, lines[: min(stamps)]), *_stretches(_spoken(cues))]


def _stretches(spoken: Iterator[tuple[float, str]]) -> Iterator[Block]:
    stretch: list[tuple[float, str]] = []
    for start, words in spoken:
        if stretch and start - stretch[-1][0] > _PAUSE_SECONDS:
            yield from _blocks(stretch)
            stretch = []
        stretch.append((start, words))
    yield from _blocks(stretch)


def _cues(text: str) -> Iterator[tuple[float, float, list[str]]]:
    lines = [line.strip() for line in text.split("\n")]
    timings = [(index, timing) for index, line in enumerate(lines) if (timing := _TIMING.match(line))]
    for (index, timing), end in zip(timings, [*(index for index, _ in timings[1:]), len(lines)], strict=False):
        body = lines[index + 1 : end]
        # The line above a timing is that cue's number or name.
        if end < len(lines) and body and (body[-1].isdigit() or (len(body) > 2 and not body[-2] and any(body[:-2]))):
            body.pop()
        paragraphs = (paragraph.strip() for paragraph in "\n".join(body).split("\n\n"))
        spoken = [line for part in paragraphs if not _NOT_SPOKEN.match(part) for line in part.split("\n")]
        yield _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:]), spoken


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")


def _spoken(cues: list[tuple[float, float, list[str]]]) -> Iterator[tuple[float, str]]:
    """Each line once: live captions repeat the lines above as they roll, or grow word by word."""
    shown: list[str] = []
    shown_until, speaker = 0.0, ""
    for start, end, marked in cues:
        tidied = (" ".join(html.unescape(_TAG.sub("", line)).split()) for line in marked)
        lines = [re.sub(r"^(?:-|>>) ", "", line) for line in tidied if line]
        shown = shown if start - shown_until < 1 else []
        repeated = next((n for n in range(min(len(shown), len(lines), 5), 0, -1) if shown[-n:] == lines[:n]), 0)
        words = " ".join(lines[repeated:])
        if shown and not repeated and " " in shown[-1] and words.startswith(f"{shown[-1]} "):
            words = words.removeprefix(f"{shown[-1]} ")
        voice = _VOICE.search("".join(marked))
        if words and voice and voice[1] != speaker:
            speaker = voice[1]
            words = f"{speaker}: {words}"
        if words:
            for piece in textwrap.wrap(re.sub(r"\S{200}", r"\g<0> ", words), BLOCK_CHARACTERS, break_on_hyphens=False):
                yield start, piece
        shown, shown_until = lines or shown, end


def _blocks(cues: list[tuple[float, str]]) -> Iterator[Block]:
    text = " ".join(words for _, words in cues)
    offsets = [0, *accumulate(len(words) + 1 for _, words in cues)]
    sentences = [0, *sentence_ends(text), len(text) + 1]
    start = 0
    while start < len(text):
        end = sentences[bisect_right(sentences, start + BLOCK_CHARACTERS + 1) - 1]
        if end <= start:  # Automatic captions have no full stops.
            end = offsets[bisect_right(offsets, start + BLOCK_CHARACTERS + 1) - 1]
        minutes, seconds = divmod(int(cues[bisect_right(offsets, start) - 1][0]), 60)
        clock = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
        yield Block(text[start:end].strip(), f"{clock}:{seconds:02}")
        start = end
