package batchfuzz;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.internals.BufferSupplier;
import org.apache.kafka.common.utils.internals.PrimitiveRef;
import org.apache.kafka.storage.internals.log.AppendOrigin;
import org.apache.kafka.storage.internals.log.LogValidator;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/**
 * Times Kafka's checks on each batch of a log, as if it were produced. Nothing is written.
 *
 * <p>The arguments are the log, the seconds of warm-up, and the seconds to measure for.
 */
public final class ProduceBench {
  private static final TopicPartition PARTITION = new TopicPartition("t", 0);
  private static final short VERSION = 13;
  private static final long AN_HOUR = 3_600_000;
  private static final double NANOS_PER_SECOND = 1e9;

  private final List<MemoryRecords> requests = new ArrayList<>();
  private final BufferSupplier buffers = BufferSupplier.create();
  private final LogValidator.MetricsRecorder metrics =
      UnifiedLog.newValidatorMetricsRecorder(new BrokerTopicStats().allTopicsStats());
  private final Compression compression;
  private long records;

  private ProduceBench(byte[] log) {
    int start = 0;
    for (RecordBatch batch : MemoryRecords.readableRecords(ByteBuffer.wrap(log)).batches()) {
      ByteBuffer bytes = ByteBuffer.wrap(log, start, batch.sizeInBytes()).slice();
      requests.add(MemoryRecords.readableRecords(bytes.putLong(0, 0)));
      start += batch.sizeInBytes();
    }
    compression = Compression.of(requests.get(0).firstBatch().compressionType()).build();
  }

  public static void main(String[] args) throws IOException {
    var bench = new ProduceBench(Files.readAllBytes(Path.of(args[0])));
    double warmUp = Double.parseDouble(args[1]);
    double seconds = Double.parseDouble(args[2]);
    bench.bestPassWithin(warmUp, true);
    double whole = bench.bestPassWithin(seconds, true);
    bench.bestPassWithin(seconds, false);
    double validator = bench.bestPassWithin(seconds, false);
    var result = Map.of("whole", whole, "validator", validator, "records", bench.records);
    System.out.println(JsonLines.JSON.writeValueAsString(result));
    System.exit(0);
  }

  /** Makes at least one pass. The whole has the request's checks and the CRC too. */
  private double bestPassWithin(double seconds, boolean whole) {
    long begin = System.nanoTime();
    long best = Long.MAX_VALUE;
    do {
      long start = System.nanoTime();
      records = 0;
      for (MemoryRecords request : requests) {
        if (whole) {
          ProduceRequest.validateRecords(VERSION, request);
          request.batches().forEach(RecordBatch::ensureValid);
        }
        records += validate(request);
      }
      best = Math.min(best, System.nanoTime() - start);
    } while (System.nanoTime() - begin < seconds * NANOS_PER_SECOND);
    return best / NANOS_PER_SECOND;
  }

  /** Offsets start at 0 each time, so that the batch is the same in the next pass. */
  private long validate(MemoryRecords request) {
    var offset = PrimitiveRef.ofLong(0);
    new LogValidator(
            request,
            PARTITION,
            Time.SYSTEM,
            compression.type(),
            compression,
            false,
            RecordBatch.MAGIC_VALUE_V2,
            TimestampType.CREATE_TIME,
            Long.MAX_VALUE,
            AN_HOUR,
            0,
            AppendOrigin.CLIENT)
        .validateMessagesAndAssignOffsets(offset, metrics, buffers);
    return offset.value;
  }
}
