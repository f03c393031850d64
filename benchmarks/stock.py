"""The stock LangChain recipe, as the baseline: 1000/200 characters, MiniLM, the top 4 in one prompt.

It calls llama_cpp.Llama as LangChain's ChatLlamaCpp does, with all threads and a batch of 512, where
that wrapper's defaults (half the threads, a batch of 8) would only slow it down.
"""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
from langchain_core.embeddings import Embeddings
from langchain_core.prompts import PromptTemplate
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_cpp import Llama

from deskmate.inference.encoders import Encoder, encoder_folder
from deskmate.settings import Settings

PROMPT = PromptTemplate.from_template(
    "Answer the question from the context below, in at most three sentences. "
    "If the context does not hold the answer, say that you don't know.\n"
    "Question: {question}\nContext: {context}\nAnswer:"
)
DECLINES = re.compile(r"(?i)\b(don't|do not) know\b|\b(context|text) does not (provide|specify|mention|hold|contain)")


class MiniLM(Embeddings):
    def __init__(self, settings):
        name = "sentence-transformers/all-MiniLM-L6-v2"
        self._encoder = Encoder(name, encoder_folder(name, settings.cache), ThreadPoolExecutor(settings.threads))

    def embed_documents(self, texts):
        return asyncio.run(self._encoder.run(texts)).tolist()

    def embed_query(self, text):
        return self.embed_documents([text])[0]


class Stock:
    def __init__(self):
        self._settings = Settings()
        self._embeddings = MiniLM(self._settings)
        self._stores = {}
        self._model = None

    def add(self, course, texts, metadatas=None):
        chunks = RecursiveCharacterTextSplitter(chunk_size=1000, chunk_overlap=200).create_documents(texts, metadatas)
        self._stores.setdefault(course, InMemoryVectorStore(self._embeddings)).add_documents(chunks)

    def add_pdfs(self, paths):
        """`paths` holds each course's PDF."""
        for course, path in paths.items():
            self.add(course, pdf_pages(path))
        return self

    def chunks(self, question, k=4):
        return self._stores[question["course"]].similarity_search(question["question"], k=k)

    def sources(self, question):
        return [
            {"document": "", "location": "", "text": chunk.page_content, "cited": True}
            for chunk in self.chunks(question)
        ]

    def answer(self, question, gguf):
        """In the shape of `ask --batch`, timed with the model already warm."""
        if not self._model:
            threads = self._settings.threads
            self._model = Llama(
                str(gguf), n_ctx=4096, n_batch=512, n_threads=threads, n_threads_batch=threads, verbose=False
            )
            self._model.create_chat_completion([{"role": "user", "content": "Hello"}], max_tokens=1)
        start, first, text = time.perf_counter(), None, ""
        sources = self.sources(question)
        prompt = PROMPT.format(question=question["question"], context="\n\n".join(row["text"] for row in sources))
        messages = [{"role": "user", "content": prompt}]
        for chunk in self._model.create_chat_completion(messages, max_tokens=256, temperature=0, stream=True):
            if piece := chunk["choices"][0]["delta"].get("content"):
                first = first or time.perf_counter() - start
                text += piece
        return {
            "id": question["id"],
            "outcome": "not_found" if DECLINES.search(text) else "answered",
            "answer": text,
            "quote": sources[0]["text"],
            "confidence": 0,
            "sources": sources,
            "timings": {"first_token_s": first, "total_s": time.perf_counter() - start},
        }


def pdf_pages(path):
    return [page.get_textpage().get_text_bounded().replace("\r\n", "\n") for page in pypdfium2.PdfDocument(path)]
