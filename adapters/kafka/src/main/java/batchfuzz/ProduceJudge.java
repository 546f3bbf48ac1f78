package batchfuzz;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.kafka.common.message.ProduceRequestData;
import org.apache.kafka.common.message.ProduceRequestData.PartitionProduceData;
import org.apache.kafka.common.message.ProduceRequestData.TopicProduceData;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.requests.RequestUtils;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.server.common.RequestLocal;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.log.AppendOrigin;
import org.apache.kafka.storage.internals.log.LogAppendInfo;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.RecordValidationException;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.internals.log.VerificationGuard;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/**
 * Puts produced records through Kafka's request checks and appends them to a real log.
 *
 * <p>Making a log costs a thousand appends, so the questions share one. Each starts with no
 * producer known, at the offset that its answer gives.
 */
public final class ProduceJudge {
  private static final long MAX_LOG_BYTES = 32 << 20;
  private static final short NO_TRANSACTION_VERSION = -1;

  private final Path directory = Path.of(System.getProperty("batchfuzz.scratch"), "t-0");
  private final Map<String, LogConfig> configs = new HashMap<>();
  private final RequestLocal buffers = RequestLocal.withThreadConfinedCaching();
  private final BrokerTopicStats stats = new BrokerTopicStats();
  private final KafkaScheduler scheduler = new KafkaScheduler(1);
  private final Clock clock = new Clock();
  private UnifiedLog log;
  private long logBytes;
  private FileRecords lastFile;
  private int lastEnd;

  private ProduceJudge() {}

  public static void main(String[] args) {
    Codecs.requireAll();
    var judge = new ProduceJudge();
    judge.scheduler.startup();
    JsonLines.serve(judge::answer);
  }

  private ObjectNode answer(JsonNode question) throws IOException {
    clock.now = question.get("now").asLong();
    LogConfig config = configs.computeIfAbsent(question.get("topic").asText(), ProduceJudge::parse);
    if (log == null || logBytes > MAX_LOG_BYTES || question.get("empty").asBoolean()) {
      replaceLog(config);
    }
    log.updateConfig(config);
    log.producerStateManager().truncateFullyAndStartAt(log.logEndOffset());

    ObjectNode answer = JsonLines.JSON.createObjectNode().put("end_offset", log.logEndOffset());
    ArrayNode responses = answer.putArray("responses");
    short version = question.get("version").shortValue();
    for (JsonNode bytes : question.get("records")) {
      var records = MemoryRecords.readableRecords(ByteBuffer.wrap(bytes.binaryValue()));
      long endOffset = log.logEndOffset();
      ObjectNode response = responses.addObject();
      try {
        checkRequest(records, version, question.get("names_transaction").asBoolean());
        LogAppendInfo appended =
            log.appendAsLeader(
                records,
                0,
                AppendOrigin.CLIENT,
                buffers,
                VerificationGuard.SENTINEL,
                NO_TRANSACTION_VERSION);
        response.put("base_offset", Long.toString(appended.firstOffset()));
      } catch (RuntimeException | Error thrown) {
        Codecs.requireNoLoadFailure(thrown);
        describe(thrown, response);
      }
      if (log.logEndOffset() != endOffset) {
        response.put("stored", readLastBatch());
      }
    }
    return answer;
  }

  /** What KafkaApis and ReplicaManager do before the append. Neither runs without a broker. */
  private static void checkRequest(MemoryRecords records, short version, boolean namesTransaction) {
    var data = new ProduceRequestData();
    var partition = new PartitionProduceData().setRecords(records);
    data.topicData().add(new TopicProduceData().setPartitionData(List.of(partition)));
    if (RequestUtils.hasTransactionalRecords(new ProduceRequest(data, version))
        && !namesTransaction) {
      throw Errors.TRANSACTIONAL_ID_AUTHORIZATION_FAILED.exception();
    }
    ProduceRequest.validateRecords(version, records);
    for (RecordBatch batch : records.batches()) {
      if (batch.hasProducerId() && batch.isTransactional()) {
        batch.producerEpoch();
        batch.baseSequence();
      }
    }
  }

  private static void describe(Throwable thrown, ObjectNode response) {
    Throwable failure = thrown;
    if (thrown instanceof RecordValidationException rejected) {
      failure = rejected.invalidException();
      ArrayNode errors = response.putArray("record_errors");
      rejected.recordErrors().forEach(e -> errors.addArray().add(e.batchIndex).add(e.message));
    }
    response.put("code", Errors.forException(failure).code());
    response.put("class", failure.getClass().getSimpleName());
    response.put("message", failure.getMessage());
  }

  private byte[] readLastBatch() throws IOException {
    FileRecords file = log.activeSegment().log();
    int start = file == lastFile ? lastEnd : 0;
    lastFile = file;
    lastEnd = file.sizeInBytes();
    logBytes += lastEnd - start;
    var batch = ByteBuffer.allocate(lastEnd - start);
    file.readInto(batch, start);
    return batch.array();
  }

  /** Reads name=value pairs with spaces between them. */
  private static LogConfig parse(String topic) {
    // Timestamps that lie years apart would otherwise start a new segment at every append.
    var settings = new HashMap<>(Map.of("segment.ms", Long.toString(Long.MAX_VALUE)));
    for (String pair : topic.split(" ")) {
      if (!pair.isEmpty()) {
        settings.put(pair.split("=")[0], pair.split("=")[1]);
      }
    }
    return new LogConfig(settings);
  }

  private void replaceLog(LogConfig config) throws IOException {
    if (log != null) {
      log.close();
      Utils.delete(directory.toFile());
    }
    logBytes = 0;
    // With no coordinator here, every transaction counts as verified.
    var producers = new ProducerStateManagerConfig(Integer.MAX_VALUE, false);
    log =
        UnifiedLog.create(
            directory.toFile(),
            config,
            0,
            0,
            scheduler,
            stats,
            clock,
            Integer.MAX_VALUE,
            producers,
            Integer.MAX_VALUE,
            new LogDirFailureChannel(1),
            true,
            Optional.empty());
  }

  /** Stands still at the time that the question gives. */
  private static final class Clock implements Time {
    private volatile long now;

    @Override
    public long milliseconds() {
      return now;
    }

    @Override
    public long nanoseconds() {
      return System.nanoTime();
    }

    @Override
    public void sleep(long ms) {
      Time.SYSTEM.sleep(ms);
    }

    @Override
    public void waitObject(Object object, Supplier<Boolean> condition, long deadlineMs)
        throws InterruptedException {
      Time.SYSTEM.waitObject(object, condition, deadlineMs);
    }
  }
}
