package batchfuzz;

import batchfuzz.LogConsumer.Reading;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.storage.internals.log.UnifiedLog;

/** Says what Kafka serves from a partition's files, or which files it writes for a script. */
public final class LogJudge {
  /** A consumer's default for {@code max.partition.fetch.bytes}. */
  private static final int FETCH_BYTES = 1 << 20;

  /** A load that fails leaves files open and mapped, until a collection frees them. */
  private static final int FAILURES_PER_COLLECTION = 100;

  private static final long NO_RECORD = -1;
  private static final long LOOKUP_FAILED = -2;

  private static int failures;

  private LogJudge() {}

  public static void main(String[] args) {
    Codecs.requireAll();
    JsonLines.serve(
        question -> {
          try (var scratch = new ScratchLog(question.get("index_interval").asInt())) {
            return question.has("script")
                ? LogWriter.play(scratch, question)
                : serve(scratch, question);
          }
        });
  }

  private static Map<String, Object> serve(ScratchLog scratch, JsonNode question)
      throws IOException {
    scratch.fill(question.get("directory"));
    UnifiedLog log;
    try {
      log = scratch.load(question.get("clean").asBoolean());
    } catch (Throwable failure) {
      if (++failures % FAILURES_PER_COLLECTION == 0) {
        System.gc();
      }
      return Map.of("failure", scratch.describe(failure));
    }
    for (JsonNode change : question.get("changes")) {
      change(scratch, change);
    }
    var consumer = new LogConsumer(scratch, log, FetchIsolation.TXN_COMMITTED);
    var probes = new ArrayList<Reading>();
    question.get("probes").forEach(offset -> probes.add(consumer.read(offset.asLong(), 1, 1)));
    var seeks = new ArrayList<List<Reading>>();
    for (JsonNode offset : question.get("seeks")) {
      seeks.add(
          List.of(
              consumer.read(offset.asLong(), FETCH_BYTES, LogConsumer.TO_THE_END),
              consumer.read(offset.asLong(), 1, LogConsumer.TO_THE_END)));
    }
    var times = new ArrayList<Long>();
    question.get("times").forEach(time -> times.add(offsetAt(log, time.asLong())));
    var answer = new LinkedHashMap<String, Object>();
    answer.put("log_start", log.logStartOffset());
    answer.put("log_end", log.logEndOffset());
    answer.put("last_stable", log.lastStableOffset());
    var segments = log.logSegments().stream().map(one -> new long[] {one.baseOffset(), one.size()});
    answer.put("segments", segments.toList());
    answer.put("whole", consumer.read(log.logStartOffset(), FETCH_BYTES, LogConsumer.TO_THE_END));
    answer.put("probes", probes);
    answer.put("seeks", seeks);
    answer.put("times", times);
    answer.put("append_error", append(scratch, log));
    return answer;
  }

  /** Damages a file under the running broker. */
  private static void change(ScratchLog scratch, JsonNode change) throws IOException {
    try (var file =
        new RandomAccessFile(scratch.file(change.get("file").asText()).toFile(), "rw")) {
      file.seek(change.get("position").asLong());
      file.write(change.get("bytes").binaryValue());
      if (change.get("cuts").asBoolean()) {
        file.setLength(file.getFilePointer());
      }
    }
  }

  /** Damaged bytes also raise Errors, such as snappy-java's own. */
  private static long offsetAt(UnifiedLog log, long time) {
    try {
      var found = log.fetchOffsetByTimestamp(time, Optional.empty()).timestampAndOffsetOpt();
      return found.map(record -> record.offset).orElse(NO_RECORD);
    } catch (Throwable failure) {
      return LOOKUP_FAILED;
    }
  }

  /** Writes one record and reads it back. Gives what went wrong, or null. */
  private static String append(ScratchLog scratch, UnifiedLog log) {
    long offset = log.logEndOffset();
    try {
      var record = new SimpleRecord(ScratchLog.CLOCK.milliseconds(), new byte[] {'v'});
      log.appendAsLeader(MemoryRecords.withRecords(Compression.NONE, record), Short.MAX_VALUE);
    } catch (IOException | RuntimeException failure) {
      return scratch.describe(failure);
    }
    Reading reading = new LogConsumer(scratch, log, FetchIsolation.LOG_END).read(offset, 1, 1);
    boolean served = reading.records().size() == 1 && reading.records().get(0)[0] == offset;
    return served ? null : "a new record is acknowledged but not served";
  }
}
