"""A GGUF's tokenizer and chat template."""

import ctypes
import re
from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp.llama_chat_format import CHATML_CHAT_TEMPLATE, Jinja2ChatFormatter

from deskmate.inference.engine import thoughts
from deskmate.inference.engine.protocol import Message

_SPECIAL = (
    llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
)
_TRIAL = [Message(role="system", content="Answer the question."), Message(role="user", content="Is 91 prime?")]


class Vocabulary:
    def __init__(self, model: Any) -> None:
        self._vocab: Any = llama_cpp.llama_model_get_vocab(model)
        self.size = llama_cpp.llama_vocab_n_tokens(self._vocab)
        # A GGUF that has no chat template of its own gets ChatML.
        template = (llama_cpp.llama_model_chat_template(model, None) or b"").decode() or CHATML_CHAT_TEMPLATE
        self._bos = self._spelling(llama_cpp.llama_vocab_bos(self._vocab))
        eos = self._spelling(llama_cpp.llama_vocab_eos(self._vocab))
        self._formatters: dict[bool, Any] = {
            prompts: Jinja2ChatFormatter(template, eos, self._bos, prompts) for prompts in (True, False)
        }
        specials = (
            token for token in range(self.size) if llama_cpp.llama_vocab_get_attr(self._vocab, token) & _SPECIAL
        )
        spellings = {spelling: token for token in specials if len((spelling := self._spelling(token)).strip()) > 1}
        self._special_start = re.compile(
            "|".join(f"{re.escape(s[0])}(?={re.escape(s[1:])})" for s in spellings) or "(?!)"
        )
        self._has_system_role = self._shows_system_text()
        self._lead_in = thoughts.lead_in(self._render, template, spellings)
        in_replies = {tag for tag, token in spellings.items() if not llama_cpp.llama_vocab_is_eog(self._vocab, token)}
        tags = {token: tag for tag, token in spellings.items() if thoughts.closing_tag(tag) in in_replies}
        # Some models open their reasoning unprompted, and their template does not show it.
        if tags and not self._closed(tags) and (tag := tags.get(_likeliest_token(model, self.prompt(_TRIAL)))):
            self._lead_in += thoughts.empty_thought(tag)
        self._thought_starts = self._closed(tags)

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
        text = thoughts.completed(self._render(plain), self._lead_in)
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
        """A model that starts to reason after all is stopped there, so that nobody is shown its reasoning."""
        return token in self._thought_starts or bool(llama_cpp.llama_vocab_is_eog(self._vocab, token))

    def _closed(self, tags: dict[int, str]) -> set[int]:
        """The opening tag that is closed just before the reply. One that is closed first of all is the user's."""
        lead_in = self._lead_in.strip()
        closing = {token: thoughts.closing_tag(tag) for token, tag in tags.items()}
        return {token for token, end in closing.items() if lead_in.endswith(end) and not lead_in.startswith(end)}

    def _spelling(self, token: int) -> str:
        return llama_cpp.llama_vocab_get_text(self._vocab, token).decode(errors="replace") if token >= 0 else ""

    def _render(self, messages: Sequence[Message], prompts_reply: bool = True) -> str:
        return str(self._formatters[prompts_reply](messages=messages, enable_thinking=False).prompt)

    def _shows_system_text(self) -> bool:
        """Some templates refuse a system message, and others drop it in silence."""
        try:
            return "§" in self._render([Message(role="system", content="§"), Message(role="user", content="Hi")])
        except ValueError:
            return False


def _likeliest_token(model: Any, prompt: list[int]) -> int:
    """Runs the model on one short prompt, in a context of its own. Returns -1 if that fails."""
    options = llama_cpp.llama_context_default_params()
    options.n_ctx = options.n_batch = options.n_ubatch = len(prompt)
    options.n_threads = options.n_threads_batch = 1
    if not (context := llama_cpp.llama_init_from_model(model, options)):
        return -1
    try:
        tokens = (llama_cpp.llama_token * len(prompt))(*prompt)
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, len(prompt))):
            return -1
        size = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        return int(np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), (size,)).argmax())
    finally:
        llama_cpp.llama_free(context)
