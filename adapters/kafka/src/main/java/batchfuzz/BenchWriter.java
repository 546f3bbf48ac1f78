package batchfuzz;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.MemoryRecordsBuilder;
import org.apache.kafka.common.record.internal.SimpleRecord;

/** Writes a benchmark log of JSON-like events with Kafka's own builder. */
final class BenchWriter {
  /** A batch closes once it holds batchBytes before compression, and has at least one record. */
  record Shape(
      byte magic, Compression compression, int valueBytes, int batchBytes, int headersPerRecord) {}

  private static final String[] EVENTS = {"view", "click", "search", "add_to_cart", "checkout"};
  private static final String[] REGIONS = {"eu-west", "eu-north", "us-east", "us-west", "ap-south"};
  private static final String[] HEADER_KEYS = {
    "trace-id", "span-id", "tenant", "schema", "origin", "content-type", "retries", "region"
  };
  private static final int USERS = 100_000;

  private final Shape shape;
  // Unlike the newer generators, Random's sequence is fixed by its specification.
  private final Random random;
  private long offset;
  private long timestamp = 1_700_000_000_000L;

  BenchWriter(Shape shape, long seed) {
    this.shape = shape;
    this.random = new Random(seed);
  }

  /** Writes whole batches until they add up to totalBytes before compression. */
  void write(Path file, long totalBytes) throws IOException {
    ByteBuffer scratch = ByteBuffer.allocate(shape.batchBytes() + shape.valueBytes() + 4096);
    try (var out = Channels.newChannel(new BufferedOutputStream(Files.newOutputStream(file)))) {
      for (long written = 0; written < totalBytes; ) {
        try (MemoryRecordsBuilder batch =
            MemoryRecords.builder(
                scratch.clear(),
                shape.magic(),
                shape.compression(),
                TimestampType.CREATE_TIME,
                offset)) {
          do {
            batch.appendWithOffset(offset++, nextRecord());
          } while (batch.uncompressedBytesWritten() < shape.batchBytes());
          out.write(batch.build().buffer());
          written += batch.uncompressedBytesWritten();
        }
      }
    }
  }

  private SimpleRecord nextRecord() {
    timestamp += random.nextInt(4);
    var headers = new Header[shape.headersPerRecord()];
    for (int i = 0; i < headers.length; i++) {
      headers[i] = new RecordHeader(HEADER_KEYS[i % HEADER_KEYS.length], ascii(hexId()));
    }
    return new SimpleRecord(timestamp, ascii("user-" + random.nextInt(USERS)), value(), headers);
  }

  /** Repeated field names around random values, cut to the exact size. */
  private byte[] value() {
    var json = new StringBuilder();
    while (json.length() < shape.valueBytes()) {
      json.append("{\"id\":\"").append(hexId());
      json.append("\",\"time\":").append(timestamp);
      json.append(",\"event\":\"").append(pick(EVENTS));
      json.append("\",\"region\":\"").append(pick(REGIONS));
      json.append("\",\"item\":").append(random.nextInt(50_000));
      json.append(",\"cents\":").append(random.nextInt(20_000));
      json.append(",\"mobile\":").append(random.nextBoolean()).append("},");
    }
    return Arrays.copyOf(ascii(json.toString()), shape.valueBytes());
  }

  private String hexId() {
    return HexFormat.of().toHexDigits(random.nextInt());
  }

  private String pick(String[] choices) {
    return choices[random.nextInt(choices.length)];
  }

  private static byte[] ascii(String text) {
    return text.getBytes(StandardCharsets.US_ASCII);
  }
}
