package batchfuzz;

import batchfuzz.Verdict.DecodedHeader;
import batchfuzz.Verdict.DecodedRecord;
import batchfuzz.Verdict.Failure;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.record.internal.EndTransactionMarker;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.Record;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.utils.internals.BufferSupplier;

/** Asks Kafka for its verdict on some bytes, through one of the entries. */
final class Decoder implements Closeable {
  /** Stands for the segment's path in messages. */
  static final String FILE_PLACEHOLDER = "FILE";

  // Shared between cases, as a consumer shares it between fetches.
  private final BufferSupplier buffers = BufferSupplier.create();
  private ScratchSegment segment;

  private interface BatchReader {
    List<DecodedRecord> read(RecordBatch batch);
  }

  Verdict decode(String entry, byte[] data) throws IOException {
    return switch (entry) {
      case "fetch" ->
          judge(MemoryRecords.readableRecords(ByteBuffer.wrap(data)).batches(), this::readChecked);
      case "segment" -> judgeSegment(data);
      case "legacy" -> judge(ForcedLegacyBatch.frame(data), Decoder::readUnchecked);
      case "markers" ->
          judge(MemoryRecords.readableRecords(ByteBuffer.wrap(data)).batches(), this::readMarkers);
      default -> throw new IOException("unknown entry: " + entry);
    };
  }

  @Override
  public void close() throws IOException {
    buffers.close();
    if (segment != null) {
      segment.close();
    }
  }

  private Verdict judgeSegment(byte[] data) throws IOException {
    if (segment == null) {
      segment = new ScratchSegment();
    }
    FileRecords log = segment.open(data);
    // FileRecords.close() would also sync the file to disk.
    FileChannel channel = log.channel();
    try (channel) {
      return judge(log.batches(), this::readChecked);
    }
  }

  private Verdict judge(Iterable<? extends RecordBatch> batches, BatchReader reader) {
    List<DecodedRecord> records = new ArrayList<>();
    Long nextOffset = null;
    try {
      for (RecordBatch batch : batches) {
        records.addAll(reader.read(batch));
        nextOffset = batch.nextOffset();
      }
      return new Verdict(records, nextOffset, null);
    } catch (Throwable thrown) {
      Codecs.requireNoLoadFailure(thrown);
      return new Verdict(records, nextOffset, describe(thrown));
    }
  }

  private List<DecodedRecord> readChecked(RecordBatch batch) {
    batch.ensureValid();
    List<DecodedRecord> records = new ArrayList<>();
    try (var iterator = batch.streamingIterator(buffers)) {
      boolean control = batch.isControlBatch();
      while (iterator.hasNext()) {
        Record record = iterator.next();
        record.ensureValid();
        records.add(readFields(record, control));
      }
    }
    return records;
  }

  /** Parses control records as log recovery does, once their batch has decoded whole. */
  private List<DecodedRecord> readMarkers(RecordBatch batch) {
    List<DecodedRecord> records = readChecked(batch);
    if (batch.isControlBatch()) {
      batch.forEach(EndTransactionMarker::deserialize);
    }
    return records;
  }

  private static List<DecodedRecord> readUnchecked(RecordBatch batch) {
    List<DecodedRecord> records = new ArrayList<>();
    for (Record record : batch) {
      records.add(readFields(record, false));
    }
    return records;
  }

  /** Legacy fields are parsed on demand, so the order of these calls decides the error. */
  private static DecodedRecord readFields(Record record, boolean control) {
    ByteBuffer key = record.key();
    ByteBuffer value = record.value();
    List<DecodedHeader> headers = new ArrayList<>();
    for (Header header : record.headers()) {
      headers.add(new DecodedHeader(header.key().getBytes(StandardCharsets.UTF_8), header.value()));
    }
    return new DecodedRecord(record.offset(), record.timestamp(), key, value, headers, control);
  }

  private Failure describe(Throwable thrown) {
    Throwable root = thrown;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    String rootCause =
        root == thrown ? null : root.getClass().getSimpleName() + ": " + messageOf(root);
    return new Failure(thrown.getClass().getSimpleName(), messageOf(thrown), rootCause);
  }

  private String messageOf(Throwable thrown) {
    String message = thrown.getMessage();
    if (message == null || segment == null) {
      return message;
    }
    return message.replace(segment.path(), FILE_PLACEHOLDER);
  }
}
