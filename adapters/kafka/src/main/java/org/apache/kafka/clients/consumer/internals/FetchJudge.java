package org.apache.kafka.clients.consumer.internals;

import batchfuzz.JsonLines;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.message.FetchResponseData.AbortedTransaction;
import org.apache.kafka.common.message.FetchResponseData.PartitionData;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.internals.BufferSupplier;
import org.slf4j.helpers.NOPLogger;

/** Says what {@link CompletedFetch} hands out from a response. Only its own package can ask it. */
public final class FetchJudge {
  private static final TopicPartition PARTITION = new TopicPartition("t", 0);
  private static final BufferSupplier BUFFERS = BufferSupplier.create();
  private static final Deserializers<byte[], byte[]> AS_BYTES =
      new Deserializers<>(new ByteArrayDeserializer(), new ByteArrayDeserializer(), null);

  /** The errors are the exception and then its causes, each as its class and its message. */
  public record Answer(List<Long> offsets, long digest, long position, List<String> errors) {}

  private FetchJudge() {}

  public static void main(String[] args) {
    JsonLines.serve(FetchJudge::answer);
  }

  private static Answer answer(JsonNode question) throws IOException {
    var records =
        MemoryRecords.readableRecords(ByteBuffer.wrap(question.get("data").binaryValue()));
    var data = new PartitionData().setRecords(records).setAbortedTransactions(aborted(question));
    long offset = question.get("offset").asLong();
    var fetch =
        new CompletedFetch(NOPLogger.NOP_LOGGER, null, BUFFERS, PARTITION, data, null, offset);
    var isolation = question.get("isolation").asText().toUpperCase(Locale.ROOT);
    var config = new FetchConfig(1, 1, 1, 1, 1, true, "", IsolationLevel.valueOf(isolation));
    List<Long> offsets = new ArrayList<>();
    List<String> errors = new ArrayList<>();
    var digest = new CRC32C();
    try {
      // FetchCollector makes this check before it takes any record.
      if (!records.batches().iterator().hasNext() && records.sizeInBytes() > 0) {
        throw new KafkaException("no complete records were found");
      }
      // One at a time, as an exception can take the other records of its call with it.
      while (!fetch.isExhausted()) {
        for (var record : fetch.fetchRecords(config, AS_BYTES, 1)) {
          offsets.add(record.offset());
          add(digest, record);
        }
      }
    } catch (Throwable thrown) {
      for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
        errors.add(cause.getClass().getSimpleName() + ": " + cause.getMessage());
      }
    }
    return new Answer(offsets, digest.getValue(), fetch.nextFetchOffset(), errors);
  }

  private static List<AbortedTransaction> aborted(JsonNode question) {
    List<AbortedTransaction> all = new ArrayList<>();
    for (JsonNode one : question.get("aborted")) {
      all.add(
          new AbortedTransaction()
              .setProducerId(one.get("producer_id").asLong())
              .setFirstOffset(one.get("first_offset").asLong()));
    }
    return all;
  }

  private static void add(CRC32C digest, ConsumerRecord<byte[], byte[]> record) {
    add(digest, record.timestamp());
    add(digest, record.key());
    add(digest, record.value());
    Header[] headers = record.headers().toArray();
    add(digest, headers.length);
    for (Header header : headers) {
      add(digest, header.key().getBytes(StandardCharsets.UTF_8));
      add(digest, header.value());
    }
  }

  private static void add(CRC32C digest, byte[] bytes) {
    add(digest, bytes == null ? -1 : bytes.length);
    if (bytes != null) {
      digest.update(bytes);
    }
  }

  private static void add(CRC32C digest, long number) {
    digest.update(ByteBuffer.allocate(Long.BYTES).putLong(0, number));
  }
}
