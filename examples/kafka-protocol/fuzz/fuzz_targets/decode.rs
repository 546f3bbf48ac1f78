#![no_main]

use kafka_protocol_example::{KNOWN_FAILURES, KafkaProtocol};

batchfuzz::differential_target!(KafkaProtocol, KNOWN_FAILURES);
