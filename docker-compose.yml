# Settings and tokens go in .env, which must have POSTGRES_PASSWORD. docs/operators/deploy.md has the steps.
x-deskmate: &deskmate
  env_file: .env
  environment:
    DESKMATE_DATABASE_URL: postgresql://deskmate@postgres/deskmate
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env, for example from openssl rand -hex 16}
    DESKMATE_LOG_FORMAT: json
  volumes:
    - home:/data
    - cache:/cache
  depends_on:
    postgres:
      condition: service_healthy
  # DESKMATE_ENGINE_URL can then name a model server on the host, which localhost would not reach.
  extra_hosts:
    - host.docker.internal:host-gateway
  init: true
  stop_grace_period: 30s

services:
  bot:
    <<: *deskmate
    build: .
    restart: unless-stopped
    ports:
      - 127.0.0.1:8750:8750
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8750/healthz', timeout=8)"]
      interval: 30s
      timeout: 10s
      start_period: 2m

  # One more worker, which takes questions from the same queue.
  gpu:
    <<: *deskmate
    profiles: [gpu]
    build:
      context: .
      target: cuda
    command: [up, --role, answers]
    restart: unless-stopped
    deploy: &one-gpu
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  trainer:
    <<: *deskmate
    profiles: [trainer]
    build:
      context: .
      target: trainer

  # A service of its own, since a reservation stops a container from starting where there is no GPU.
  gpu-trainer:
    <<: *deskmate
    profiles: [gpu-trainer]
    build:
      context: .
      target: trainer
    deploy: *one-gpu

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    # Errors would otherwise copy students' words into the log.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic, -c, jit=off]
    shm_size: 1gb
    environment:
      POSTGRES_USER: deskmate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, deskmate]
      interval: 5s
      retries: 24

volumes:
  home:
  cache:
  postgres:
