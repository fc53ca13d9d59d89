#!/usr/bin/env bash
# A Spark standalone cluster on this machine's loopback: a master and two workers, each a process of its own.
#
#   jobs/cluster.sh start    prints the master's URL once both workers have joined
#   jobs/cluster.sh stop
#
# CLUSTER_DIR holds logs, process ids and scratch files. SPARK_MASTER_PORT is 7077 unless set.
set -euo pipefail

folder=$(mkdir -p "${CLUSTER_DIR:=build/cluster}" && cd "$CLUSTER_DIR" && pwd)
port=${SPARK_MASTER_PORT:-7077}
SPARK_HOME=${SPARK_HOME:-$(find_spark_home.py)}
export SPARK_HOME SPARK_LOCAL_IP=127.0.0.1 SPARK_LOG_DIR=$folder/logs SPARK_PID_DIR=$folder SPARK_IDENT_STRING=local
export SPARK_MASTER_OPTS="${SPARK_MASTER_OPTS:-} -Dspark.master.rest.enabled=false"
master=org.apache.spark.deploy.master.Master
worker=org.apache.spark.deploy.worker.Worker

daemon() { bash "$SPARK_HOME/sbin/spark-daemon.sh" "$@" >&2; }

stop() {
    daemon stop $worker 1
    daemon stop $worker 2
    daemon stop $master 1
}

# Waits until this many logs hold the text.
await() {
    for _ in {1..600}; do
        if (($(grep -l "$2" "$SPARK_LOG_DIR"/*.out | wc -l) == $1)); then return; fi
        sleep 0.2
    done
    stop
    echo "The cluster did not start. Its logs are in $SPARK_LOG_DIR." >&2
    exit 1
}

start() {
    daemon start $master 1 --host 127.0.0.1 --port "$port" --webui-port 0
    await 1 "elected leader"
    # Spark takes the next port if this one is in use.
    url=$(grep -oh -m 1 'spark://[0-9.:]*' "$SPARK_LOG_DIR"/*Master*.out)
    for number in 1 2; do
        SPARK_LOCAL_DIRS=$folder/worker-$number/scratch daemon start $worker $number --host 127.0.0.1 --webui-port 0 \
            --cores "${SPARK_WORKER_CORES:-1}" --memory "${SPARK_WORKER_MEMORY:-2g}" \
            --work-dir "$folder/worker-$number" "$url" &
    done
    wait
    await 2 "Successfully registered with master"
    echo "$url"
}

case ${1:-} in
start | stop) "$1" ;;
*) echo "Usage: $0 start|stop" >&2 && exit 2 ;;
esac
