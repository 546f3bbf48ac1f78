package batchfuzz;

import static org.apache.kafka.common.record.internal.LegacyRecord.RECORD_OVERHEAD_V0;
import static org.apache.kafka.common.record.internal.Records.HEADER_SIZE_UP_TO_MAGIC;

import java.nio.ByteBuffer;
import org.apache.kafka.common.errors.CorruptRecordException;
import org.apache.kafka.common.record.internal.AbstractLegacyRecordBatch;
import org.apache.kafka.common.record.internal.LegacyRecord;
import org.apache.kafka.common.utils.internals.AbstractIterator;

/** An entry read as a legacy message whatever its magic, which Kafka's own framing never does. */
final class ForcedLegacyBatch extends AbstractLegacyRecordBatch {
  private final long offset;
  private final LegacyRecord message;

  private ForcedLegacyBatch(long offset, LegacyRecord message) {
    this.offset = offset;
    this.message = message;
  }

  /** Splits a log into entries lazily, by the rules of FileLogInputStream. */
  static Iterable<ForcedLegacyBatch> frame(byte[] log) {
    return () -> new Entries(ByteBuffer.wrap(log));
  }

  @Override
  public long offset() {
    return offset;
  }

  @Override
  public LegacyRecord outerRecord() {
    return message;
  }

  private static final class Entries extends AbstractIterator<ForcedLegacyBatch> {
    private final ByteBuffer log;

    Entries(ByteBuffer log) {
      this.log = log;
    }

    @Override
    protected ForcedLegacyBatch makeNext() {
      if (log.remaining() <= HEADER_SIZE_UP_TO_MAGIC) {
        return allDone();
      }
      long offset = log.getLong();
      int size = log.getInt();
      if (size < RECORD_OVERHEAD_V0) {
        throw new CorruptRecordException(
            "Found record size %d smaller than minimum record overhead (%d) in file %s."
                .formatted(size, RECORD_OVERHEAD_V0, Decoder.FILE_PLACEHOLDER));
      }
      if (size > log.remaining()) {
        return allDone();
      }
      var message = new LegacyRecord(log.slice(log.position(), size));
      log.position(log.position() + size);
      return new ForcedLegacyBatch(offset, message);
    }
  }
}
