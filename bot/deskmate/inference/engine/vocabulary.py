"""A GGUF's tokenizer and chat template."""

import ctypes
import re
from collections.abc import Sequence
from typing import Any

import llama_cpp
from llama_cpp.llama_chat_format import CHATML_CHAT_TEMPLATE, Jinja2ChatFormatter

from deskmate.inference.engine.protocol import Message

_SPECIAL = (
    llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
)


class Vocabulary:
    def __init__(self, model: Any) -> None:
        self._vocab: Any = llama_cpp.llama_model_get_vocab(model)
        self.size = llama_cpp.llama_vocab_n_tokens(self._vocab)
        template = llama_cpp.llama_model_chat_template(model, None)
        self._bos = self._spelling(llama_cpp.llama_vocab_bos(self._vocab))
        eos = self._spelling(llama_cpp.llama_vocab_eos(self._vocab))
        # A GGUF that has no chat template of its own gets ChatML.
        self._formatter: Any = Jinja2ChatFormatter(
            template.decode() if template else CHATML_CHAT_TEMPLATE, eos, self._bos
        )
        specials = (
            token for token in range(self.size) if llama_cpp.llama_vocab_get_attr(self._vocab, token) & _SPECIAL
        )
        spellings = [spelling for spelling in map(self._spelling, specials) if len(spelling.strip()) > 1]
        self._special_start = re.compile(
            "|".join(f"{re.escape(s[0])}(?={re.escape(s[1:])})" for s in spellings) or "(?!)"
        )
        self._has_system_role = self._shows_system_text()

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        return self.tokens(self.text(messages))

    def text(self, messages: Sequence[Message]) -> str:
        """Renders the prompt, in which only the template can yield a special token.

        In the messages a zero-width space breaks their spellings. Switching off llama.cpp's
        `parse_special` would not do, since it still parses those that a GGUF marks as user-defined.
        """
        plain = [
            Message(role=message["role"], content=self._special_start.sub("\\g<0>\u200b", message["content"]))
            for message in messages
        ]
        if not self._has_system_role and len(plain) > 1 and plain[0]["role"] == "system":
            plain[:2] = [Message(role="user", content=f"{plain[0]['content']}\n\n{plain[1]['content']}")]
        text = self._render(plain)
        wants_bos = llama_cpp.llama_vocab_get_add_bos(self._vocab) and not text.startswith(self._bos)
        return self._bos + text if wants_bos else text

    def tokens(self, text: str, *, is_plain: bool = False) -> list[int]:
        data = text.encode()
        buffer = (llama_cpp.llama_token * (len(data) * 3 + 8))()
        length = llama_cpp.llama_tokenize(self._vocab, data, len(data), buffer, len(buffer), False, not is_plain)
        return list(buffer[:length])

    def piece(self, token: int) -> bytes:
        """A token's bytes, which may be part of a character. A special token has none."""
        buffer = ctypes.create_string_buffer(1024)
        length = llama_cpp.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, False)
        return buffer.raw[: max(length, 0)]

    def ends_reply(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self._vocab, token))

    def _spelling(self, token: int) -> str:
        return llama_cpp.llama_vocab_get_text(self._vocab, token).decode(errors="replace") if token >= 0 else ""

    def _render(self, messages: Sequence[Message]) -> str:
        return str(self._formatter(messages=messages, enable_thinking=False).prompt)

    def _shows_system_text(self) -> bool:
        """Some templates refuse a system message, and others drop it in silence."""
        try:
            return "§" in self._render([Message(role="system", content="§"), Message(role="user", content="Hi")])
        except ValueError:
            return False
