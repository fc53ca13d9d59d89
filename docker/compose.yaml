---
# From the project's root:
#   docker compose -f docker/compose.yaml run --rm tests
#   docker compose -f docker/compose.yaml up demo
#   docker compose -f docker/compose.yaml run --rm submit
name: sparkeval

x-runtime: &runtime
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: runtime
  # The driver and every worker must see the lake at the same path.
  volumes:
    - lake:/lake

services:
  demo:
    <<: *runtime
    command: sparkeval demo

  tests:
    profiles: [tests]
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: tests

  master:
    <<: *runtime
    profiles: [cluster]
    command: spark-class org.apache.spark.deploy.master.Master --host master
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/master/7077"]
      interval: 5s
      retries: 24

  worker:
    <<: *runtime
    profiles: [cluster]
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker
      --cores 2 --memory 2g --work-dir /home/sparkeval/work spark://master:7077
    deploy:
      replicas: 2
    depends_on:
      master:
        condition: service_healthy

  submit:
    <<: *runtime
    profiles: [cluster]
    # Workers cannot resolve the name of a one-off container, so the driver gives them its address.
    entrypoint:
      - bash
      - -c
      - >-
        exec spark-submit --master spark://master:7077
        --properties-file /opt/sparkeval/conf/spark-standalone.conf
        --conf spark.driver.host="$$(hostname -i)" "$$@"
      - submit
    command: /opt/sparkeval/jobs/run.py /opt/sparkeval/conf/wdbc.toml
    depends_on:
      worker:
        condition: service_started
      demo:
        condition: service_completed_successfully

volumes:
  lake:
