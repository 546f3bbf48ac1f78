package batchfuzz;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.internals.CommittedFetch;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.storage.internals.log.FetchDataInfo;
import org.apache.kafka.storage.internals.log.UnifiedLog;

/** A read_committed consumer that fetches straight from a log. */
final class LogConsumer {
  /** More than any partition of the model needs. Offsets that go back can make a consumer loop. */
  static final int TO_THE_END = 2000;

  /** Each record is its offset and a digest. {@code position} is where the consumer came to. */
  public record Reading(List<long[]> records, long position, String error) {}

  private final ScratchLog scratch;
  private final UnifiedLog log;
  private final FetchIsolation limit;

  LogConsumer(ScratchLog scratch, UnifiedLog log, FetchIsolation limit) {
    this.scratch = scratch;
    this.log = log;
    this.limit = limit;
  }

  /** Fetches until an error, until a fetch brings no progress, or that many times. */
  Reading read(long from, int maxBytes, int fetches) {
    var records = new ArrayList<long[]>();
    long position = from;
    try {
      for (int done = 0; done < fetches; done++) {
        FetchDataInfo fetched = log.read(position, maxBytes, limit, true);
        var response =
            new FetchResponseData.PartitionData()
                .setRecords(MemoryRecords.readableRecords(bytes(fetched)))
                .setAbortedTransactions(fetched.abortedTransactions.orElse(null));
        long next =
            CommittedFetch.read(
                ScratchLog.PARTITION,
                response,
                position,
                record -> records.add(new long[] {record.offset(), digest(record)}));
        if (next == position) {
          break;
        }
        position = next;
      }
    } catch (Throwable failure) {
      return new Reading(records, position, scratch.describe(failure));
    }
    return new Reading(records, position, null);
  }

  /** What the broker would send. */
  static ByteBuffer bytes(FetchDataInfo fetched) throws IOException {
    var bytes = ByteBuffer.allocate(fetched.records.sizeInBytes());
    if (fetched.records instanceof FileRecords file) {
      file.readInto(bytes, 0);
    }
    return bytes;
  }

  /** The CRC-32C of the timestamp, the key and the value. Null counts as empty. */
  private static long digest(ConsumerRecord<byte[], byte[]> record) {
    var crc = new CRC32C();
    crc.update(ByteBuffer.allocate(Long.BYTES).putLong(record.timestamp()).flip());
    for (byte[] part : new byte[][] {record.key(), record.value()}) {
      if (part != null) {
        crc.update(part);
      }
    }
    return crc.getValue();
  }
}
