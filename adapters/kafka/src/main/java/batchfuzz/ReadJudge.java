package batchfuzz;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.storage.internals.log.UnifiedLog;

/** Loads segments as a broker does after a crash, and says what single fetches then get. */
public final class ReadJudge {
  private record Read(byte[] records, List<long[]> aborted, long lastStable, long highWatermark) {}

  private ReadJudge() {}

  public static void main(String[] args) {
    Codecs.requireAll();
    JsonLines.serve(ReadJudge::answer);
  }

  private static Map<String, Object> answer(JsonNode question) throws IOException {
    try (var scratch = new ScratchLog(4096)) {
      for (JsonNode segment : question.get("segments")) {
        Files.write(scratch.file(segment.get("name").asText()), segment.get("data").binaryValue());
      }
      try {
        UnifiedLog log = scratch.load(false);
        var reads = new ArrayList<Read>();
        for (JsonNode fetch : question.get("fetches")) {
          reads.add(read(log, fetch));
        }
        return Map.of("Ok", reads);
      } catch (IOException | RuntimeException | OutOfMemoryError failure) {
        return Map.of("Err", scratch.describe(failure));
      }
    }
  }

  private static Read read(UnifiedLog log, JsonNode fetch) throws IOException {
    var isolation =
        fetch.get("isolation").asText().equals("read_committed")
            ? FetchIsolation.TXN_COMMITTED
            : FetchIsolation.HIGH_WATERMARK;
    var read = log.read(fetch.get("offset").asLong(), fetch.get("size").asInt(), isolation, true);
    byte[] records = LogConsumer.bytes(read).array();
    var aborted =
        read.abortedTransactions.orElse(List.of()).stream()
            .map(one -> new long[] {one.producerId(), one.firstOffset()})
            .toList();
    return new Read(records, aborted, log.lastStableOffset(), log.highWatermark());
  }
}
