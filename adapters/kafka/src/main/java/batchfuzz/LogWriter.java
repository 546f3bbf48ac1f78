package batchfuzz;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.storage.internals.log.CleanedTransactionMetadata;
import org.apache.kafka.storage.internals.log.Cleaner;
import org.apache.kafka.storage.internals.log.CleanerStats;
import org.apache.kafka.storage.internals.log.LogSegment;
import org.apache.kafka.storage.internals.log.LogStartOffsetIncrementReason;
import org.apache.kafka.storage.internals.log.SkimpyOffsetMap;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.internals.utils.Throttler;

/**
 * Has Kafka's own log and cleaner play the life of a partition, so that the model can be judged.
 */
final class LogWriter {
  private static final int BUFFER_BYTES = 1 << 16;
  private static final Uuid TOPIC_ID = Uuid.fromString("YmF0Y2hmdXp6LXRvcGljIQ");
  private static final Throttler UNLIMITED =
      new Throttler(Double.MAX_VALUE, Long.MAX_VALUE, "cleaner", "bytes", Time.SYSTEM);

  /** Each aborted transaction is its producer and first offset. */
  public record Fetched(byte[] bytes, List<long[]> aborted) {}

  private LogWriter() {}

  /** Gives the answers to the {@code fetches}, and the files before and after a clean stop. */
  static Map<String, Object> play(ScratchLog scratch, JsonNode question)
      throws IOException, GeneralSecurityException {
    UnifiedLog log = scratch.open(question.get("first_offset").asLong(), 0, true);
    log.assignTopicId(TOPIC_ID);
    scratch.runTasks();
    for (JsonNode step : question.get("script")) {
      switch (step.get("do").asText()) {
        case "append" -> {
          var bytes = ByteBuffer.wrap(step.get("bytes").binaryValue());
          log.appendAsFollower(MemoryRecords.readableRecords(bytes), Integer.MAX_VALUE);
        }
        case "roll" -> {
          if (log.activeSegment().size() > 0) {
            log.roll();
          }
        }
        case "lead" -> log.assignEpochStartOffset(step.get("epoch").asInt(), log.logEndOffset());
        case "restart" -> {
          scratch.stop();
          log = scratch.open(log.logStartOffset(), log.logEndOffset(), true);
        }
        case "compact" -> compact(log, step.get("merge").asBoolean(), step.get("now").asLong());
        case "delete" -> {
          var reason = LogStartOffsetIncrementReason.ClientRecordDeletion;
          log.maybeIncrementLogStartOffset(step.get("before").asLong(), reason);
          log.deleteOldSegments();
        }
        default -> throw new IllegalArgumentException("no such step: " + step);
      }
      log.updateHighWatermark(log.logEndOffset());
      scratch.runTasks();
    }
    var fetched = new ArrayList<Fetched>();
    for (JsonNode fetch : question.get("fetches")) {
      fetched.add(fetch(log, fetch));
    }
    var running = directory(scratch);
    scratch.stop();
    return Map.of("fetched", fetched, "running", running, "stopped", directory(scratch));
  }

  private static Map<String, Object> directory(ScratchLog scratch) throws IOException {
    return Map.of("files", scratch.files(), "log_dir", Map.of());
  }

  private static Fetched fetch(UnifiedLog log, JsonNode fetch) throws IOException {
    boolean committed = fetch.get("committed").asBoolean();
    var limit = committed ? FetchIsolation.TXN_COMMITTED : FetchIsolation.HIGH_WATERMARK;
    var read = log.read(fetch.get("offset").asLong(), fetch.get("max_bytes").asInt(), limit, true);
    var aborted =
        read.abortedTransactions.orElse(List.of()).stream()
            .map(entry -> new long[] {entry.producerId(), entry.firstOffset()});
    return new Fetched(LogConsumer.bytes(read).array(), aborted.toList());
  }

  /** Does as {@code Cleaner.doClean}, but the script and not the sizes decide what is merged. */
  private static void compact(UnifiedLog log, boolean merge, long now)
      throws IOException, GeneralSecurityException {
    List<LogSegment> all = log.logSegments();
    int holder =
        (int) all.stream().filter(s -> s.baseOffset() <= log.lastStableOffset()).count() - 1;
    if (holder == 0) {
      return;
    }
    List<LogSegment> dirty = List.copyOf(all.subList(0, holder));
    var keys = new SkimpyOffsetMap(BUFFER_BYTES);
    var cleaner =
        new Cleaner(0, keys, BUFFER_BYTES, BUFFER_BYTES, 0.9, UNLIMITED, Time.SYSTEM, done -> {});
    var stats = new CleanerStats(Time.SYSTEM);
    cleaner.buildOffsetMap(log, all.get(0).baseOffset(), all.get(holder).baseOffset(), keys, stats);
    var transactions = new CleanedTransactionMetadata();
    for (List<LogSegment> group : merge ? List.of(dirty) : dirty.stream().map(List::of).toList()) {
      cleaner.cleanSegments(log, group, keys, now, stats, transactions, 0);
    }
  }
}
