"""A consumer program for batchfuzz, on librdkafka. Put your own client in `consume`.

pip install confluent-kafka
batchfuzz conform -- python3 consumer.py
"""

import json
import sys
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition, libversion


@cache
def connect(bootstrap: str, isolation: str) -> Consumer:
    return Consumer(
        {
            "bootstrap.servers": bootstrap,
            "isolation.level": isolation,
            "group.id": "batchfuzz",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "check.crcs": True,
            # Shorter waits only make the run quicker.
            "fetch.wait.max.ms": 1,
            "fetch.error.backoff.ms": 0,
        }
    )


def consume(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the records of each partition, up to the one whose key is batchfuzz-end."""
    starts = {one["partition"]: int(one["offset"]) for one in request["partitions"]}
    consumer = connect(request["bootstrap"], request["isolation"])
    consumer.assign([TopicPartition(request["topic"], *one) for one in starts.items()])
    while starts:
        message: Any = consumer.poll()
        if message.error():
            # An error can be left in the queue from the partitions of an earlier request.
            if message.partition() in (None, *starts):
                raise KafkaException(message.error())
            continue
        if message.key() == b"batchfuzz-end":
            starts.pop(message.partition(), None)
            continue
        kind, millis = message.timestamp()
        yield {
            "partition": message.partition(),
            "offset": str(message.offset()),
            "timestamp": str(millis if kind else -1),
            "key": message.key(),
            "value": message.value(),
            "headers": [[k.encode(), v] for k, v in message.headers() or []],
        }


def send(**line: Any) -> None:
    print(json.dumps(line, default=lambda data: b64encode(data).decode()), flush=True)


send(protocol=1, name=f"librdkafka {libversion()[0]}", role="consumer")
for request in map(json.loads, sys.stdin):
    try:
        send(id=request["id"], records=list(consume(request)))
    except (KafkaException, SystemError, UnicodeError) as error:
        failure = {"class": type(error).__name__, "message": str(error)}
        send(id=request["id"], error=failure)
    # It would go on fetching in the background.
    connect(request["bootstrap"], request["isolation"]).unassign()
