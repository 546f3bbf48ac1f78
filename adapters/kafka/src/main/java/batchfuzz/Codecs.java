package batchfuzz;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import net.jpountz.lz4.LZ4Factory;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.internal.CompressionType;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;

/** Keeps a codec that cannot be loaded from being mistaken for a verdict on the input. */
final class Codecs {
  private Codecs() {}

  static Compression named(String name) {
    return Compression.of(name).build();
  }

  /** Round-trips a record through every codec. */
  static void requireAll() {
    for (CompressionType type : CompressionType.values()) {
      try {
        roundTrip(type);
      } catch (RuntimeException | Error failure) {
        throw new IllegalStateException("the " + type + " codec failed to load", failure);
      }
    }
  }

  /** Kafka wraps whatever a codec throws on opening, so the whole chain of causes counts. */
  static void requireNoLoadFailure(Throwable thrown) {
    for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
      if (cause instanceof LinkageError) {
        throw new IllegalStateException("a codec or class failed to load", thrown);
      }
    }
  }

  private static void roundTrip(CompressionType type) {
    if (type == CompressionType.LZ4) {
      // lz4-java would fall back silently to a Java decoder, which is another implementation.
      LZ4Factory.nativeInstance();
    }
    byte[] value = "round trip ".repeat(8).getBytes(StandardCharsets.UTF_8);
    var log = MemoryRecords.withRecords(Compression.of(type).build(), new SimpleRecord(value));
    if (!ByteBuffer.wrap(value).equals(log.records().iterator().next().value())) {
      throw new IllegalStateException("a round trip changed the value");
    }
  }
}
