import random

import pytest

from deskmate.errors import DeskmateError
from samples import read, shown


def spoken(suffix, text):
    return [(block.location, block.text) for block in read(suffix, text)]


def test_srt_and_vtt_read_alike():
    srt = (
        "1\n00:12:30,500 --> 00:12:33,000\n- The exam is\non <i>May</i>\n\n2\n00:12:33,000 --> 00:12:34,000\n3\n\n"
        "3\n01:02:03,000 --> 01:02:05,000\n{\\an8}If a < b & c.\n"
    )
    vtt = (
        "WEBVTT\n\nSTYLE\n::cue {}\n\nintro\n12:30.500 --> 12:33.000 align:start\nThe exam<12:31.000><c> is</c> on May"
        "\n\nNOTE was May 1\n\nday\n12:33.000 --> 12:34.000\n3\n\n1:02:03.000 --> 1:02:05.000\nIf a &lt; b &amp; c.\n"
    )
    assert (
        spoken(".srt", srt) == spoken(".vtt", vtt) == [("12:30", "The exam is on May 3"), ("1:02:03", "If a < b & c.")]
    )


def test_a_speaker_is_named_once():
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Lee>Read it\n\n00:02.000 --> 00:03.000\n<v Lee>Read it by May.\n"
    assert spoken(".vtt", text) == [("0:01", "Lee: Read it by May.")]


def test_text_without_times_is_refused():
    with pytest.raises(DeskmateError, match="no times"):
        read(".srt", "Hello there")


@pytest.mark.parametrize("seed", range(20))
def test_each_word_is_read_once_at_its_time(seed):
    chance = random.Random(seed)
    is_rolling, endings = chance.random() < 0.5, chance.choice([[""], ["", "", "", "."]])
    text, above, times = "WEBVTT\n\n", "", {}
    for second in range(59):
        words = [f"W{second}x{number}{chance.choice(endings)}" for number in range(chance.choice([1, 5, 9, 120]))]
        times |= dict.fromkeys(words, f"0:{second:02}")
        text += f"00:{second:02}.000 --> 00:{second + 1:02}.000\n{above}{' '.join(words)}\n\n"
        above = f"{' '.join(words)}\n" if is_rolling else ""
    blocks = read(".vtt", text)
    assert [word for block in blocks for word in block.text.split()] == list(times)
    assert all(len(block.text) <= 450 and block.location == times[block.text.split()[0]] for block in blocks)


@pytest.mark.parametrize(
    "line", ["{}\n{}\n", "[00:{}] {}\n", "{} {}\n", "({}) {}\n\n", "Ada Vesk  {}\n{}\n\n", "[Ada Vesk] 14:{}\n{}\n\n"]
)
def test_a_pasted_transcript_is_not_cut_at_its_times(line):
    spoken = {"12:04": "the essay is due on the", "12:09": "third of May no wait", "12:13": "I mean the tenth of May"}
    [block] = read(".txt", "".join(line.format(*cue) for cue in spoken.items()))
    assert block.text.removeprefix("Ada Vesk: ") == " ".join(spoken.values())
    assert block.location.endswith("12:04")


@pytest.mark.parametrize("times", [("9:00", "9:30", "10:45"), ("9:07", "9:22", "9:41")])
def test_a_timetable_keeps_its_times(times):
    lines = [f"{time} Group {name} gives its talk in Hall 2" for time, name in zip(times, "ABC", strict=True)]
    assert shown(".txt", "\n".join(lines)) == lines


def test_a_terminals_output_and_a_conda_environment_are_read():
    assert shown(".txt", "\x1b[1;32mPASS\x1b[0m café\x1b[K\n\x1b[31mFAIL\x1b(B\x1b[m") == ["PASS café", "FAIL"]
    assert shown(".yml", "dependencies:\n  - python=3.11\n") == ["dependencies:", "  - python=3.11"]
