package batchfuzz;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.Record;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.utils.internals.BufferSupplier;

/**
 * Times Kafka's decoder, CRC checks included, on a log held in memory.
 *
 * <p>The checksum shows that decoders under comparison read the same records. It is the wrapping
 * sum, over records, of offset, timestamp, the digests of key and value, and for each header one
 * plus the digest of its value.
 */
final class BenchReader {
  private static final double NANOS_PER_SECOND = 1e9;

  private final byte[] log;
  private final BufferSupplier buffers = BufferSupplier.create();
  private long records;
  private long checksum;

  private BenchReader(byte[] log) {
    this.log = log;
  }

  static void run(Path file, double warmupSeconds, double measureSeconds) throws IOException {
    var reader = new BenchReader(Files.readAllBytes(file));
    reader.bestPassWithin(warmupSeconds);
    double seconds = reader.bestPassWithin(measureSeconds);
    System.out.printf(
        Locale.ROOT,
        "{\"seconds\":%.9f,\"records\":%d,\"checksum\":\"%d\"}%n",
        seconds,
        reader.records,
        reader.checksum);
  }

  /** Makes at least one pass. */
  private double bestPassWithin(double seconds) {
    long begin = System.nanoTime();
    long best = Long.MAX_VALUE;
    do {
      long start = System.nanoTime();
      readLog();
      best = Math.min(best, System.nanoTime() - start);
    } while (System.nanoTime() - begin < seconds * NANOS_PER_SECOND);
    return best / NANOS_PER_SECOND;
  }

  private void readLog() {
    records = 0;
    checksum = 0;
    for (RecordBatch batch : MemoryRecords.readableRecords(ByteBuffer.wrap(log)).batches()) {
      readBatch(batch);
    }
  }

  private void readBatch(RecordBatch batch) {
    batch.ensureValid();
    try (var iterator = batch.streamingIterator(buffers)) {
      while (iterator.hasNext()) {
        Record record = iterator.next();
        // A plain legacy message is its own batch, and its CRC has just been checked.
        if (record != batch) {
          record.ensureValid();
        }
        checksum += digest(record);
        records++;
      }
    }
  }

  private static long digest(Record record) {
    long sum = record.offset() + record.timestamp() + digest(record.key()) + digest(record.value());
    for (Header header : record.headers()) {
      byte[] value = header.value();
      sum += 1 + digest(value == null ? null : ByteBuffer.wrap(value));
    }
    return sum;
  }

  private static long digest(ByteBuffer bytes) {
    if (bytes == null) {
      return -1;
    }
    if (!bytes.hasRemaining()) {
      return 0;
    }
    return bytes.remaining() + Byte.toUnsignedLong(bytes.get(bytes.limit() - 1));
  }
}
