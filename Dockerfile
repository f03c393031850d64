# Targets: cpu (the default), cuda, and trainer.
ARG PYTHON=python:3.11-slim-bookworm
ARG CUDA=nvidia/cuda:12.8.1

FROM ${PYTHON} AS build-cpu
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential
RUN python3 -m venv /opt/deskmate
# For any x86-64 with AVX2 or any ARMv8, whatever the builder has.
ENV CMAKE_ARGS="-DLLAVA_BUILD=OFF -DGGML_NATIVE=OFF"
RUN /opt/deskmate/bin/pip install --no-cache-dir llama-cpp-python==0.3.38
COPY . /source
RUN /opt/deskmate/bin/pip install --no-cache-dir /source

FROM ${CUDA}-devel-ubuntu24.04 AS build-cuda
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential python3-venv
RUN python3 -m venv /opt/deskmate
ENV CMAKE_ARGS="-DLLAVA_BUILD=OFF -DGGML_NATIVE=OFF -DGGML_CUDA=ON"
RUN /opt/deskmate/bin/pip install --no-cache-dir llama-cpp-python==0.3.38
COPY . /source
RUN /opt/deskmate/bin/pip install --no-cache-dir /source

FROM ${CUDA}-runtime-ubuntu24.04 AS cuda
COPY deploy/prepare-image /
RUN /prepare-image python3
COPY --from=build-cuda /opt/deskmate /opt/deskmate
ENV PATH=/opt/deskmate/bin:$PATH DESKMATE_HOME=/data DESKMATE_CACHE=/cache HF_HOME=/cache/hub DESKMATE_HOST=0.0.0.0
USER deskmate
ENTRYPOINT ["deskmate"]
CMD ["up"]

FROM ${PYTHON} AS base
COPY deploy/prepare-image /
RUN /prepare-image
COPY --from=build-cpu /opt/deskmate /opt/deskmate
ENV PATH=/opt/deskmate/bin:$PATH DESKMATE_HOME=/data DESKMATE_CACHE=/cache HF_HOME=/cache/hub DESKMATE_HOST=0.0.0.0
ENTRYPOINT ["deskmate"]

FROM base AS trainer
COPY . /source
RUN pip install --no-cache-dir '/source[train]'
USER deskmate
CMD ["train", "all"]

FROM base AS cpu
USER deskmate
CMD ["up"]
