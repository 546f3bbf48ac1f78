"""Runs librdkafka's mock cluster on a free loopback port.

It prints the address, and ends when its standard input does.
"""

import sys

from confluent_kafka import Producer


def main() -> None:
    # The cluster lives as long as the client that asks for it.
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = owner.list_topics(timeout=30).brokers.values()
    print(f"{broker.host}:{broker.port}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
