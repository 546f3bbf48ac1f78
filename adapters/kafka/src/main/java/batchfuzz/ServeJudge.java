package batchfuzz;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Map;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.storage.internals.log.UnifiedLog;

/** Puts a log's whole batches into Kafka's own log, and fetches them back one by one. */
public final class ServeJudge {
  private ServeJudge() {}

  public static void main(String[] args) {
    Codecs.requireAll();
    JsonLines.serve(ServeJudge::answer);
  }

  private static Map<String, Object> answer(JsonNode question) throws IOException {
    var bytes = ByteBuffer.wrap(question.binaryValue());
    try (var scratch = new ScratchLog(4096)) {
      try {
        return Map.of("served", fetch(store(scratch, bytes)));
      } catch (RuntimeException refusal) {
        return Map.of("error", scratch.describe(refusal));
      }
    }
  }

  private static UnifiedLog store(ScratchLog scratch, ByteBuffer bytes) throws IOException {
    var batches = new ArrayList<MemoryRecords>();
    boolean lacksAnEpoch = false;
    for (var batch : MemoryRecords.readableRecords(bytes.duplicate()).batches()) {
      var one = bytes.slice(bytes.position(), batch.sizeInBytes());
      batches.add(MemoryRecords.readableRecords(one));
      bytes.position(bytes.position() + batch.sizeInBytes());
      lacksAnEpoch |= batch.magic() == 2 && batch.partitionLeaderEpoch() < 0;
    }
    // A follower refuses a batch with no leader epoch, but a broker serves one that is on its disk.
    if (lacksAnEpoch) {
      for (var one : batches) {
        long base = one.batchIterator().next().baseOffset();
        Files.write(scratch.file("%020d.log".formatted(base)), Utils.toArray(one.buffer()));
      }
      return scratch.open(0, 0, false);
    }
    UnifiedLog log = scratch.open(0, 0, true);
    batches.forEach(one -> log.appendAsFollower(one, Integer.MAX_VALUE));
    return log;
  }

  private static byte[] fetch(UnifiedLog log) throws IOException {
    var served = new ByteArrayOutputStream();
    for (long offset = log.logStartOffset(); offset < log.logEndOffset(); ) {
      var fetched = log.read(offset, 1, FetchIsolation.LOG_END, true).records;
      var batch = fetched.batchIterator().next();
      var copy = ByteBuffer.allocate(batch.sizeInBytes());
      batch.writeTo(copy);
      served.write(copy.array());
      offset = batch.nextOffset();
    }
    return served.toByteArray();
  }
}
