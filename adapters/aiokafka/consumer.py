"""aiokafka's AIOKafkaConsumer as a consumer program."""

import asyncio
import json
import sys
from base64 import b64encode
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, __version__


def described(record: Any) -> dict[str, Any]:
    return {
        "partition": record.partition,
        "offset": str(record.offset),
        "timestamp": str(-1 if record.timestamp is None else record.timestamp),
        "key": record.key,
        "value": record.value,
        "headers": [[k.encode(), v] for k, v in record.headers],
    }


async def consume(request: dict[str, Any]) -> list[dict[str, Any]]:
    topic, records = request["topic"], []
    starts = {one["partition"]: int(one["offset"]) for one in request["partitions"]}
    async with AIOKafkaConsumer(
        bootstrap_servers=request["bootstrap"],
        isolation_level=request["isolation"],
        auto_offset_reset="none",
        retry_backoff_ms=1,
    ) as consumer:
        consumer.assign([TopicPartition(topic, partition) for partition in starts])
        for partition, offset in starts.items():
            consumer.seek(TopicPartition(topic, partition), offset)
        while starts:
            record = await consumer.getone()
            if record.key == b"batchfuzz-end":
                starts.pop(record.partition, None)
            else:
                records.append(described(record))
    return records


def send(**line: Any) -> None:
    print(json.dumps(line, default=lambda data: b64encode(data).decode()), flush=True)


send(protocol=1, name=f"aiokafka {__version__}", role="consumer")
for request in map(json.loads, sys.stdin):
    try:
        send(id=request["id"], records=asyncio.run(consume(request)))
    except Exception as error:  # noqa: BLE001
        failure = {"class": type(error).__name__, "message": str(error)}
        send(id=request["id"], error=failure)
