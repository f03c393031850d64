"""Wraps a context's model and search as LangChain types. LangChain is slow to import, so it loads on first use."""

from typing import TYPE_CHECKING, Any

from deskmate.plugin.context import Context

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.retrievers import BaseRetriever


def chat_model(context: Context) -> "BaseChatModel":
    from langchain_core.language_models import SimpleChatModel

    class Deskmate(SimpleChatModel):
        @property
        def _llm_type(self) -> str:
            return "deskmate"

        def _call(self, messages: Any, *_: Any, **__: Any) -> str:
            return context.generate("\n\n".join(message.text for message in messages))

    return Deskmate()


def retriever(context: Context, limit: int = 5) -> "BaseRetriever":
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever

    class Deskmate(BaseRetriever):
        def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
            found = context.search(query, limit)
            return [Document(p.text, metadata={"document": p.document, "location": p.location}) for p in found]

    return Deskmate()
