package batchfuzz;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.storage.internals.log.UnifiedLog;

/** Replicates a log's whole batches into Kafka's own log, and fetches them back one by one. */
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
        return Map.of("served", storeAndFetch(scratch, bytes));
      } catch (RuntimeException refusal) {
        return Map.of("error", scratch.describe(refusal));
      }
    }
  }

  private static byte[] storeAndFetch(ScratchLog scratch, ByteBuffer bytes) throws IOException {
    UnifiedLog log = scratch.open(0, 0, true);
    var batches = MemoryRecords.readableRecords(bytes.duplicate()).batches();
    for (var batch : batches) {
      var one = bytes.slice(bytes.position(), batch.sizeInBytes());
      bytes.position(bytes.position() + batch.sizeInBytes());
      log.appendAsFollower(MemoryRecords.readableRecords(one), Integer.MAX_VALUE);
    }
    var served = new ByteArrayOutputStream();
    for (long offset = 0; offset < log.logEndOffset(); ) {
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
