package batchfuzz;

import static org.apache.kafka.common.record.TimestampType.CREATE_TIME;
import static org.apache.kafka.common.record.TimestampType.LOG_APPEND_TIME;
import static org.apache.kafka.common.record.internal.ControlRecordType.ABORT;
import static org.apache.kafka.common.record.internal.ControlRecordType.COMMIT;
import static org.apache.kafka.common.record.internal.RecordBatch.MAGIC_VALUE_V0;
import static org.apache.kafka.common.record.internal.RecordBatch.MAGIC_VALUE_V1;
import static org.apache.kafka.common.record.internal.RecordBatch.MAGIC_VALUE_V2;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Predicate;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.message.KRaftVersionRecord;
import org.apache.kafka.common.message.LeaderChangeMessage;
import org.apache.kafka.common.message.SnapshotFooterRecord;
import org.apache.kafka.common.message.SnapshotHeaderRecord;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.CompressionType;
import org.apache.kafka.common.record.internal.ControlRecordType;
import org.apache.kafka.common.record.internal.EndTransactionMarker;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.MemoryRecords.RecordFilter;
import org.apache.kafka.common.record.internal.MemoryRecords.RecordFilter.BatchRetention;
import org.apache.kafka.common.record.internal.Record;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.common.utils.internals.BufferSupplier;

/** Small logs made by Kafka's own writer and compaction filter. No clock is read. */
final class GoldenFiles {
  private static final long START_TIME = 1_700_000_000_000L;
  private static final long APPEND_TIME = START_TIME + 60_000;
  private static final long CLEANING_TIME = START_TIME + 3_600_000;
  private static final long DELETE_RETENTION_MS = 86_400_000;
  private static final long PRODUCER_ID = 4001;
  private static final short PRODUCER_EPOCH = 2;
  private static final int LEADER_EPOCH = 7;
  private static final int COORDINATOR_EPOCH = 3;
  private static final int BUFFER_BYTES = 8192;

  private final Path directory;
  private final byte magic;
  private final Compression compression;

  private GoldenFiles(Path directory, byte magic, CompressionType codec) {
    this.directory = directory;
    this.magic = magic;
    this.compression = Compression.of(codec).build();
  }

  static void write(Path directory) throws IOException {
    Files.createDirectories(directory);
    for (byte magic = MAGIC_VALUE_V0; magic <= MAGIC_VALUE_V2; magic++) {
      for (CompressionType codec : CompressionType.values()) {
        if (codec != CompressionType.ZSTD || magic == MAGIC_VALUE_V2) {
          new GoldenFiles(directory, magic, codec).writeShapes();
        }
      }
    }
  }

  private void writeShapes() throws IOException {
    save("plain", join(batch(0, CREATE_TIME, numbered(3)), batch(3, CREATE_TIME, edgeCases())));
    MemoryRecords six = batch(100, CREATE_TIME, numbered(6));
    save(
        "compacted-gaps",
        compact(six, record -> List.of(101L, 102L, 105L).contains(record.offset())));
    save("compacted-tail", compact(six, record -> record.offset() < 104));
    if (magic >= MAGIC_VALUE_V1) {
      MemoryRecords stamped = batch(40, LOG_APPEND_TIME, numbered(4));
      save("log-append-time", stamped);
      save("compacted-log-append-time", compact(stamped, record -> record.offset() % 2 == 1));
    }
    if (magic == MAGIC_VALUE_V2) {
      writeV2Shapes();
    }
  }

  private void writeV2Shapes() throws IOException {
    save("headers", batch(10, CREATE_TIME, withHeaders()));
    MemoryRecords transactions =
        join(transactional(20, 0), marker(23, COMMIT), transactional(24, 3), marker(27, ABORT));
    save("transaction", transactions);
    save(
        "compacted-empty-batch",
        compact(
            join(idempotent(50), batch(53, CREATE_TIME, numbered(2))),
            record -> record.offset() >= 53));
    // The cleaner stamps a delete horizon on a batch when it first keeps a tombstone in it.
    save("compacted-delete-horizon", compact(batch(60, CREATE_TIME, edgeCases()), record -> true));
    // Kafka never compresses control batches.
    if (compression.type() == CompressionType.NONE) {
      save("kraft-control", kraftControl());
    }
  }

  private static SimpleRecord[] numbered(int count) {
    var records = new SimpleRecord[count];
    for (int i = 0; i < count; i++) {
      byte[] value = utf8(("value-" + i + " ").repeat(i + 1));
      records[i] = new SimpleRecord(START_TIME + 10L * i, utf8("key-" + i), value);
    }
    return records;
  }

  /** Null and empty fields, two-byte lengths, and timestamps that go back and far ahead. */
  private static SimpleRecord[] edgeCases() {
    return new SimpleRecord[] {
      new SimpleRecord(START_TIME, null, utf8("no key")),
      new SimpleRecord(START_TIME - 5_000, utf8("tombstone"), null),
      new SimpleRecord(START_TIME + (1L << 35), new byte[0], new byte[0]),
      new SimpleRecord(START_TIME + 1, new byte[] {0, -1, -128}, utf8("long ".repeat(40))),
    };
  }

  private static SimpleRecord[] withHeaders() {
    Header[] repeated = {
      new RecordHeader("trace", utf8("first")), new RecordHeader("trace", utf8("second")),
    };
    Header[] unusual = {
      new RecordHeader("null", null),
      new RecordHeader("empty", new byte[0]),
      new RecordHeader("", utf8("empty key")),
      new RecordHeader("clé-鍵", new byte[] {0, -1}),
    };
    return new SimpleRecord[] {
      new SimpleRecord(START_TIME, utf8("a"), utf8("one key twice"), repeated),
      new SimpleRecord(START_TIME + 1, utf8("b"), utf8("no headers")),
      new SimpleRecord(START_TIME + 2, utf8("c"), utf8("unusual headers"), unusual),
    };
  }

  private MemoryRecords batch(long baseOffset, TimestampType type, SimpleRecord[] records) {
    long appendTime = type == LOG_APPEND_TIME ? APPEND_TIME : RecordBatch.NO_TIMESTAMP;
    int leaderEpoch =
        magic == MAGIC_VALUE_V2 ? LEADER_EPOCH : RecordBatch.NO_PARTITION_LEADER_EPOCH;
    try (var builder =
        MemoryRecords.builder(
            buffer(), magic, compression, type, baseOffset, appendTime, leaderEpoch)) {
      for (SimpleRecord record : records) {
        builder.append(record);
      }
      return builder.build();
    }
  }

  private MemoryRecords idempotent(long baseOffset) {
    return MemoryRecords.withIdempotentRecords(
        baseOffset, compression, PRODUCER_ID, PRODUCER_EPOCH, 0, LEADER_EPOCH, numbered(3));
  }

  private MemoryRecords transactional(long baseOffset, int sequence) {
    return MemoryRecords.withTransactionalRecords(
        baseOffset, compression, PRODUCER_ID, PRODUCER_EPOCH, sequence, LEADER_EPOCH, numbered(3));
  }

  private static MemoryRecords marker(long offset, ControlRecordType outcome) {
    var marker = new EndTransactionMarker(outcome, COORDINATOR_EPOCH);
    return MemoryRecords.withEndTransactionMarker(
        offset, APPEND_TIME, LEADER_EPOCH, PRODUCER_ID, PRODUCER_EPOCH, marker);
  }

  private MemoryRecords kraftControl() {
    var header = new SnapshotHeaderRecord().setLastContainedLogTimestamp(START_TIME);
    var version = new KRaftVersionRecord().setKRaftVersion((short) 1);
    var voters = List.of(new LeaderChangeMessage.Voter().setVoterId(1));
    var election =
        new LeaderChangeMessage().setLeaderId(1).setVoters(voters).setGrantingVoters(voters);
    var footer = new SnapshotFooterRecord();
    return join(
        MemoryRecords.withSnapshotHeaderRecord(0, START_TIME, LEADER_EPOCH, buffer(), header),
        MemoryRecords.withKRaftVersionRecord(1, START_TIME, LEADER_EPOCH, buffer(), version),
        MemoryRecords.withLeaderChangeMessage(2, START_TIME, LEADER_EPOCH, buffer(), election),
        batch(3, CREATE_TIME, numbered(2)),
        MemoryRecords.withSnapshotFooterRecord(5, START_TIME, LEADER_EPOCH, buffer(), footer));
  }

  /** Like the log cleaner, keeps an emptied batch only for the sake of its producer's state. */
  private static MemoryRecords compact(MemoryRecords log, Predicate<Record> survives) {
    var filter =
        new RecordFilter(CLEANING_TIME, DELETE_RETENTION_MS) {
          @Override
          protected BatchRetentionResult checkBatchRetention(RecordBatch batch) {
            return new BatchRetentionResult(
                batch.hasProducerId() ? BatchRetention.RETAIN_EMPTY : BatchRetention.DELETE_EMPTY,
                false);
          }

          @Override
          protected boolean shouldRetainRecord(RecordBatch batch, Record record) {
            return survives.test(record);
          }
        };
    var result = log.filterTo(filter, buffer(), BufferSupplier.NO_CACHING, Integer.MAX_VALUE);
    return MemoryRecords.readableRecords(result.outputBuffer().flip());
  }

  private static MemoryRecords join(MemoryRecords... parts) {
    ByteBuffer joined = buffer();
    for (MemoryRecords part : parts) {
      joined.put(part.buffer());
    }
    return MemoryRecords.readableRecords(joined.flip());
  }

  private void save(String shape, MemoryRecords log) throws IOException {
    String name = "v" + magic + "-" + compression.type() + "-" + shape + ".bin";
    Files.write(directory.resolve(name), Utils.toArray(log.buffer()));
  }

  private static ByteBuffer buffer() {
    return ByteBuffer.allocate(BUFFER_BYTES);
  }

  private static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
