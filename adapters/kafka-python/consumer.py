"""kafka-python's KafkaConsumer as a consumer program."""

import json
import sys
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition, __version__

consumers: dict[tuple[str, str], KafkaConsumer] = {}


def connect(bootstrap: str, isolation: str) -> KafkaConsumer:
    if (bootstrap, isolation) not in consumers:
        # Releases before 2.2 refuse the setting.
        settings = (
            {"isolation_level": isolation} if isolation == "read_committed" else {}
        )
        consumers[bootstrap, isolation] = KafkaConsumer(
            bootstrap_servers=bootstrap,
            auto_offset_reset="none",
            fetch_max_wait_ms=1,
            retry_backoff_ms=1,
            **settings,
        )
    return consumers[bootstrap, isolation]


def consume(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    consumer = connect(request["bootstrap"], request["isolation"])
    starts = {
        TopicPartition(request["topic"], one["partition"]): int(one["offset"])
        for one in request["partitions"]
    }
    consumer.assign(list(starts))
    for partition, offset in starts.items():
        consumer.seek(partition, offset)
    while starts:
        for partition, records in consumer.poll(timeout_ms=60_000).items():
            for record in records:
                if record.key == b"batchfuzz-end":
                    starts.pop(partition, None)
                    continue
                yield {
                    "partition": record.partition,
                    "offset": str(record.offset),
                    "timestamp": str(
                        -1 if record.timestamp is None else record.timestamp
                    ),
                    "key": record.key,
                    "value": record.value,
                    "headers": [[k.encode(), v] for k, v in record.headers],
                }


def send(**line: Any) -> None:
    print(json.dumps(line, default=lambda data: b64encode(data).decode()), flush=True)


send(
    protocol=1,
    name=f"kafka-python {__version__}",
    role="consumer",
    read_committed="isolation_level" in KafkaConsumer.DEFAULT_CONFIG,
)
for request in map(json.loads, sys.stdin):
    try:
        send(id=request["id"], records=list(consume(request)))
    except Exception as error:  # noqa: BLE001
        failure = {"class": type(error).__name__, "message": str(error)}
        send(id=request["id"], error=failure)
        while consumers:
            consumers.popitem()[1].close()
