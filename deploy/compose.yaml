# Untried: no container engine has run this file. Make the two folders, then:
#
#   INBOX=/data/inbox SURVEY=/data/survey OWNER=$(id -u):$(id -g) PREFECT_LOGIN=name:password \
#       docker compose -f deploy/compose.yaml up -d
#
# Prefect's UI is then at http://127.0.0.1:4200.
x-common: &common
  build: {context: .., dockerfile: deploy/Dockerfile}
  user: ${OWNER:-1000:1000}
  init: true
  restart: unless-stopped

services:
  prefect:
    <<: *common
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "1"
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_LOGIN:?choose a name:password for Prefect}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/dawnchorus/ui
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/dawnchorus"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      start_period: 60s

  nightly:
    <<: *common
    command: [schedule, --survey, "${SURVEY}", --inbox, "${INBOX}", --cron, "0 2 * * *", --cron-timezone, "${TZ:-UTC}"]
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: ${PREFECT_LOGIN}
    # The same paths inside and out, because survey.duckdb names its files by them.
    volumes:
      - ${INBOX:?name the inbox folder}:${INBOX}:ro
      - ${SURVEY:?name the survey folder}:${SURVEY}
      - cache:/home/dawnchorus
    depends_on:
      prefect: {condition: service_healthy}

volumes:
  prefect:
  cache:
