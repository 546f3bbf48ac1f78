package org.apache.kafka.clients.consumer.internals;

import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.internals.BufferSupplier;
import org.slf4j.helpers.NOPLogger;

/** Reads one response as a read_committed consumer. {@link CompletedFetch} needs this package. */
public final class CommittedFetch {
  private static final FetchConfig CONFIG =
      new FetchConfig(1, 1, 1, 1, 1, true, "", IsolationLevel.READ_COMMITTED);
  private static final Deserializers<byte[], byte[]> BYTES =
      new Deserializers<>(new ByteArrayDeserializer(), new ByteArrayDeserializer(), null);
  private static final BufferSupplier BUFFERS = BufferSupplier.create();

  private CommittedFetch() {}

  /** Hands over each record, and gives the next position. It throws what a poll would throw. */
  public static long read(
      TopicPartition partition,
      FetchResponseData.PartitionData response,
      long position,
      Consumer<ConsumerRecord<byte[], byte[]>> deliver) {
    var fetch =
        new CompletedFetch(
            NOPLogger.NOP_LOGGER, null, BUFFERS, partition, response, null, position);
    while (!fetch.isExhausted()) {
      fetch.fetchRecords(CONFIG, BYTES, 1).forEach(deliver);
    }
    return fetch.nextFetchOffset();
  }
}
