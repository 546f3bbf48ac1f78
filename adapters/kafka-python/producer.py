"""kafka-python's KafkaProducer as a producer program."""

import json
import sys
from base64 import b64decode
from functools import cache
from typing import Any

from kafka import KafkaProducer, __version__


@cache
def connect(bootstrap: str, codec: str, idempotent: bool) -> KafkaProducer:
    return KafkaProducer(
        bootstrap_servers=bootstrap,
        compression_type=None if codec == "none" else codec,
        enable_idempotence=idempotent,
        linger_ms=100,
        retry_backoff_ms=1,
    )


def decoded(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)


def produce(request: dict[str, Any]) -> None:
    producer = connect(request["bootstrap"], request["codec"], request["idempotent"])
    try:
        sent = [
            producer.send(
                request["topic"],
                partition=request["partition"],
                timestamp_ms=int(record["timestamp"]),
                key=decoded(record["key"]),
                value=decoded(record["value"]),
                headers=[
                    (b64decode(k).decode(), decoded(v)) for k, v in record["headers"]
                ],
            )
            for record in request["records"]
        ]
    finally:
        producer.flush()
    for result in sent:
        result.get()


def send(**line: Any) -> None:
    print(json.dumps(line), flush=True)


send(protocol=1, name=f"kafka-python {__version__}", role="producer")
for request in map(json.loads, sys.stdin):
    try:
        produce(request)
        send(id=request["id"], error=None)
    except Exception as error:  # noqa: BLE001
        failure = {"class": type(error).__name__, "message": str(error)}
        send(id=request["id"], error=failure)
