"""Scripts the model's words, for tests of what is done with them. Counting tokens is still the real engine's."""

import math
import re

SURE = 0.999


class Script:
    """Each call takes the next line: a text to write, or for a choice of words, a word or each word's chance."""

    def __init__(self, monkeypatch, engine):
        self.lines, self.prompts = [], []
        monkeypatch.setattr(engine, "generate", self._generate)
        monkeypatch.setattr(engine, "weigh", self._weigh)
        monkeypatch.setattr(engine, "can_judge", self._can_judge)

    async def _can_judge(self):
        return True

    def __call__(self, *lines):
        self.lines, self.prompts = list(lines), []

    def _next(self, generation, default):
        self.prompts.append(generation.messages[-1]["content"])
        return self.lines.pop(0) if self.lines else default

    async def _generate(self, generation):
        for piece in re.findall(r"\s*\S+|\s+", self._next(generation, "")):
            yield piece

    async def _weigh(self, generation, openings):
        line = "Stated" if "Stated" in openings else self._next(generation, {})  # The verdict before it has decided.
        if "Known" in openings and line not in openings:  # A test need not say that the model knows a concept.
            self.lines, line = [line, *self.lines], "Known"
        chances = line if isinstance(line, dict) else {line: SURE}
        return [math.log(chances.get(word, (1 - SURE) / len(openings))) for word in openings]
