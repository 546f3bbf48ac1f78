"""A producer program for batchfuzz, on librdkafka. Put your own client in `produce`.

pip install confluent-kafka
batchfuzz conform -- python3 producer.py
"""

import json
import sys
from base64 import b64decode
from functools import cache
from typing import Any

from confluent_kafka import KafkaException, Producer, libversion


@cache
def connect(bootstrap: str, codec: str, idempotent: bool) -> Producer:
    return Producer(
        {
            "bootstrap.servers": bootstrap,
            "compression.type": codec,
            "enable.idempotence": idempotent,
            # Shorter waits only make the run quicker.
            "retry.backoff.ms": 1,
            "topic.metadata.refresh.fast.interval.ms": 1,
        }
    )


def decoded(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)


def produce(request: dict[str, Any]) -> None:
    """Returns once every record is acknowledged."""
    producer = connect(request["bootstrap"], request["codec"], request["idempotent"])
    errors = []
    try:
        for record in request["records"]:
            producer.produce(
                request["topic"],
                partition=request["partition"],
                timestamp=int(record["timestamp"]),
                key=decoded(record["key"]),
                value=decoded(record["value"]),
                headers=[
                    (b64decode(k).decode(), decoded(v)) for k, v in record["headers"]
                ],
                on_delivery=lambda error, _: errors.append(error),
            )
    finally:
        producer.flush()
    for error in filter(None, errors):
        raise KafkaException(error)


def send(**line: Any) -> None:
    print(json.dumps(line), flush=True)


send(protocol=1, name=f"librdkafka {libversion()[0]}", role="producer")
for request in map(json.loads, sys.stdin):
    try:
        produce(request)
        send(id=request["id"], error=None)
    except KafkaException as error:
        send(id=request["id"], error={"class": "KafkaException", "message": str(error)})
