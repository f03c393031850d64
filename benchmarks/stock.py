"""The stock LangChain recipe, as the baseline: 1000/200 characters, MiniLM, the top 4 in one prompt.

It calls llama_cpp.Llama as LangChain's ChatLlamaCpp does, with all threads and a batch of 512, where
that wrapper's defaults (half the threads, a batch of 8) would only slow it down.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
from langchain_core.embeddings import Embeddings
from langchain_core.prompts import PromptTemplate
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_cpp import Llama

from deskmate.models.encoders import Encoder
from deskmate.settings import Settings

PROMPT = PromptTemplate.from_template(
    "Answer the question from the context below, in at most three sentences. "
    "If the context does not hold the answer, say that you don't know.\n"
    "Question: {question}\nContext: {context}\nAnswer:"
)


class MiniLM(Embeddings):
    def __init__(self, settings):
        self._encoder = Encoder(
            "sentence-transformers/all-MiniLM-L6-v2", settings.cache, ThreadPoolExecutor(settings.threads)
        )

    def embed_documents(self, texts):
        return asyncio.run(self._encoder.run(texts)).tolist()

    def embed_query(self, text):
        return self.embed_documents([text])[0]


class Stock:
    def __init__(self, syllabi):
        """`syllabi` holds each course's PDF."""
        self._settings = Settings()
        embeddings = MiniLM(self._settings)
        splitter = RecursiveCharacterTextSplitter(chunk_size=1000, chunk_overlap=200)
        self._stores = {}
        for course, path in syllabi.items():
            pages = [
                page.get_textpage().get_text_bounded().replace("\r\n", "\n") for page in pypdfium2.PdfDocument(path)
            ]
            self._stores[course] = InMemoryVectorStore.from_documents(splitter.create_documents(pages), embeddings)

    def retrieve(self, question):
        return [
            chunk.page_content
            for chunk in self._stores[question["course"]].similarity_search(question["question"], k=4)
        ]

    def timings(self, questions, gguf):
        """Seconds to the first token and to the last, for each question, with the model already warm."""
        threads = self._settings.threads
        model = Llama(str(gguf), n_ctx=4096, n_batch=512, n_threads=threads, n_threads_batch=threads, verbose=False)
        model.create_chat_completion([{"role": "user", "content": "Hello"}], max_tokens=1)
        for question in questions:
            start, first = time.perf_counter(), None
            prompt = PROMPT.format(question=question["question"], context="\n\n".join(self.retrieve(question)))
            messages = [{"role": "user", "content": prompt}]
            for chunk in model.create_chat_completion(messages, max_tokens=256, temperature=0, stream=True):
                if chunk["choices"][0]["delta"].get("content"):
                    first = first or time.perf_counter() - start
            yield {"first_token_s": first, "total_s": time.perf_counter() - start}
