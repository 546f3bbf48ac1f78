use kafka_protocol_example::{KNOWN_FAILURES, KafkaProtocol};

batchfuzz::conformance_test!(KafkaProtocol, KNOWN_FAILURES);
