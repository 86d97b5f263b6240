# State in PostgreSQL, and large fits on Dask workers:
#
#   POSTGRES_PASSWORD=... docker compose -f docker-compose.yml -f docker-compose.cluster.yml up --scale worker=4
#
# Whoever reaches a Dask scheduler can run code on its workers, so it sits on an internal network, with no port.

x-dask: &dask
  build: .
  networks:
    - cluster
  volumes:
    - data:/data
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  init: true
  restart: unless-stopped
  # The image's check is for the API.
  healthcheck:
    disable: true

services:
  softedge:
    environment:
      SOFTEDGE_DATABASE_URL: postgresql://softedge@postgres/softedge
      SOFTEDGE_DASK_SCHEDULER: tcp://scheduler:8786
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    networks:
      - default
      - cluster
    depends_on:
      postgres:
        condition: service_healthy
      scheduler:
        condition: service_started

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: softedge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    networks:
      - cluster
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "softedge"]
      interval: 5s
      retries: 12

  scheduler:
    <<: *dask
    command: ["dask", "scheduler", "--no-dashboard"]

  worker:
    <<: *dask
    # The kernels load before the worker joins. Its own files go to the volume, since /tmp is memory.
    command: >-
      dask worker tcp://scheduler:8786 --no-dashboard
      --preload softedge_engine.remote.share --local-directory /data/dask
    deploy:
      replicas: 2
    depends_on:
      - scheduler

networks:
  cluster:
    internal: true

volumes:
  database:
