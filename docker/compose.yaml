# Airflow on PostgreSQL, with a standalone Spark cluster. See docs/deploying.md.
#   docker/make-env FOLDER
#   docker compose -f docker/compose.yaml up --build --wait
name: eges

x-data: &data
  type: bind
  source: ${EGES_DATA:?run docker/make-env FOLDER first}
  target: /data

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args: &build-args
    USER_ID: ${EGES_USER_ID:-1000}

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 3
  start_period: 2m
  start_interval: 5s

x-airflow: &airflow
  build:
    <<: *build
    target: airflow
  init: true
  restart: unless-stopped
  volumes:
    - *data
    - airflow:/home/eges/airflow  # shared, so that the API server reads the tasks' logs from disk
  environment: &airflow-environment
    EGES_CONFIG: /data
    AIRFLOW_CONN_SPARK_DEFAULT: '{"conn_type": "spark", "host": "spark-master", "port": 7077}'
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run docker/make-env FOLDER first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run docker/make-env FOLDER first}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run docker/make-env FOLDER first}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: ${AIRFLOW_TASKS:-2}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run docker/make-env FOLDER first}@postgres:5432/airflow
  depends_on:
    prepare: { condition: service_completed_successfully }

# Tasks run in the scheduler's container: Spark's driver, and training.
x-scheduler: &scheduler
  <<: *airflow
  command: [airflow, scheduler, --skip-serve-logs]
  healthcheck:
    <<: *health
    test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]
  depends_on:
    api-server: { condition: service_healthy }
    spark-worker: { condition: service_healthy }

x-spark: &spark
  build:
    <<: *build
    target: cli
  entrypoint: [spark-class]
  init: true
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-env FOLDER first}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, postgres, --username, airflow]

  prepare:
    <<: *airflow
    command: [prepare-airflow]
    restart: "no"
    environment:
      <<: *airflow-environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run docker/make-env FOLDER first}
    depends_on:
      postgres: { condition: service_healthy }

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://api-server:8080/api/v2/monitor/health"]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  scheduler:
    <<: *scheduler
    profiles: [cpu]

  scheduler-gpu:
    <<: *scheduler
    profiles: [gpu]
    build:
      <<: *build
      target: airflow
      args:
        <<: *build-args
        EXTRAS: "[gpu]"
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  spark-master:
    <<: *spark
    command: [org.apache.spark.deploy.master.Master, --host, spark-master, --webui-port, "8090"]
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false -Dspark.ui.killEnabled=false
    ports:
      - 127.0.0.1:${SPARK_UI_PORT:-8090}:8090
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://spark-master:8090/json/"]

  spark-worker:
    <<: *spark
    command: [org.apache.spark.deploy.worker.Worker, --webui-port, "8091", "spark://spark-master:7077"]
    environment:
      SPARK_WORKER_CORES: ${SPARK_WORKER_CORES:-2}
      SPARK_WORKER_MEMORY: ${SPARK_WORKER_MEMORY:-4g}
      SPARK_WORKER_DIR: /tmp/spark-work
      SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true
    volumes:
      - *data
    deploy:
      replicas: ${SPARK_WORKERS:-2}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8091/json/"]
    depends_on:
      spark-master: { condition: service_healthy }

volumes:
  airflow:
  postgres:
