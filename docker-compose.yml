# Put POSTGRES_PASSWORD and TEXCOST_API_KEY in a file named .env, and then:
#     docker compose up --detach --build --scale worker=2

x-texcost: &texcost
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  # Any other TEXCOST_* setting in that file is passed on.
  env_file:
    - path: .env
      required: false
  environment:
    TEXCOST_DATA_DIR: /data
    TEXCOST_DATABASE_URL: postgresql://texcost@database/texcost
    TEXCOST_API_KEY: ${TEXCOST_API_KEY:?Set it to a long random secret, as from openssl rand -hex 32}
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set it to a long random secret, as from openssl rand -hex 32}
  volumes:
    - data:/data
  depends_on:
    database:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

services:
  api:
    <<: *texcost
    command: [serve, --host, 0.0.0.0, --no-jobs]
    ports:
      - ${PUBLISH_AT:-127.0.0.1:8000}:8000

  worker:
    <<: *texcost
    command: [worker]
    # The image's check asks the API. The metric texcost_workers counts live workers.
    healthcheck:
      disable: true

  database:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    shm_size: 256m
    environment:
      POSTGRES_USER: texcost
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      # Over TCP, which the server that runs during the first set-up does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, texcost]
      interval: 5s
      retries: 12
    logging: *logging

volumes:
  data:
  database:
