package batchfuzz;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ScheduledFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.server.util.Scheduler;
import org.apache.kafka.storage.internals.checkpoint.OffsetCheckpointFile;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/** Kafka's own log of one partition, in a temporary log directory that goes when it is closed. */
public final class ScratchLog implements AutoCloseable {
  public static final TopicPartition PARTITION = new TopicPartition("t", 0);

  private static final BrokerTopicStats STATS = new BrokerTopicStats();
  private static final Map<Integer, LogConfig> CONFIGS = new HashMap<>();

  /** A scheduler that was never started gives a future that does nothing. */
  private static final ScheduledFuture<?> NEVER = new KafkaScheduler(1).scheduleOnce("", () -> {});

  /** Stands still near the model's timestamps, so that no producer expires. */
  public static final Time CLOCK =
      new Time() {
        @Override
        public long milliseconds() {
          return 1_700_000_000_000L;
        }

        @Override
        public long nanoseconds() {
          return 0;
        }

        @Override
        public void sleep(long ms) {}
      };

  private final Path logDirectory;
  private final Path directory;
  private final LogConfig config;
  private final LogDirFailureChannel failures = new LogDirFailureChannel(1);
  private final Queue<Runnable> tasks = new ArrayDeque<>();
  private UnifiedLog log;

  /** Keeps each task for {@link #runTasks}, so that no other thread touches the files. */
  private final Scheduler scheduler =
      new Scheduler() {
        @Override
        public void startup() {}

        @Override
        public void shutdown() {}

        @Override
        public void resizeThreadPool(int size) {}

        @Override
        public ScheduledFuture<?> schedule(String name, Runnable task, long delay, long period) {
          if (period < 0) {
            tasks.add(task);
          }
          return NEVER;
        }
      };

  public ScratchLog(int indexInterval) throws IOException {
    logDirectory = Files.createTempDirectory("batchfuzz-log");
    directory = Files.createDirectory(logDirectory.resolve(PARTITION.toString()));
    config = CONFIGS.computeIfAbsent(indexInterval, ScratchLog::config);
  }

  private static LogConfig config(int indexInterval) {
    return new LogConfig(
        Map.of(
            "index.interval.bytes",
            indexInterval,
            "segment.index.bytes",
            4096,
            "segment.ms",
            Long.MAX_VALUE,
            "retention.ms",
            -1L,
            "delete.retention.ms",
            0L));
  }

  /** Writes the {@code files} of the partition and those of the {@code log_dir} above it. */
  public void fill(JsonNode contents) throws IOException {
    for (var file : contents.get("files").properties()) {
      Files.write(file(file.getKey()), file.getValue().binaryValue());
    }
    for (var file : contents.get("log_dir").properties()) {
      Files.write(logDirectory.resolve(file.getKey()), file.getValue().binaryValue());
    }
  }

  /** Loads the partition as {@code LogManager} does, with the log directory's checkpoints. */
  public UnifiedLog load(boolean clean) throws IOException {
    long recoveryPoint = checkpoint("recovery-point-offset-checkpoint");
    long logStart = checkpoint("log-start-offset-checkpoint");
    // A broker reads these two soon after, and loses the log directory if it cannot.
    checkpoint("replication-offset-checkpoint");
    checkpoint("cleaner-offset-checkpoint");
    open(logStart, recoveryPoint, clean);
    // The only replica is its own quorum.
    log.updateHighWatermark(log.logEndOffset());
    return log;
  }

  public UnifiedLog open(long logStart, long recoveryPoint, boolean clean) throws IOException {
    var producers = new ProducerStateManagerConfig(Integer.MAX_VALUE, false);
    log =
        UnifiedLog.create(
            directory.toFile(),
            config,
            logStart,
            recoveryPoint,
            scheduler,
            STATS,
            CLOCK,
            Integer.MAX_VALUE,
            producers,
            Integer.MAX_VALUE,
            failures,
            clean,
            Optional.empty());
    return log;
  }

  private long checkpoint(String name) throws IOException {
    File file = logDirectory.resolve(name).toFile();
    if (!file.exists()) {
      return 0;
    }
    return new OffsetCheckpointFile(file, failures).read().getOrDefault(PARTITION, 0L);
  }

  /** Does what Kafka left for later: flushes, and the deletion of files. */
  public void runTasks() {
    while (!tasks.isEmpty()) {
      tasks.remove().run();
    }
  }

  /** Stops as {@code LogManager} does at a clean shutdown. */
  public void stop() {
    runTasks();
    log.prepareActiveSegmentForClose();
    log.flush(true);
    log.close();
    log.removeLogMetrics();
    log = null;
  }

  public Path file(String name) {
    return directory.resolve(name);
  }

  public Map<String, byte[]> files() throws IOException {
    var files = new TreeMap<String, byte[]>();
    for (String name : directory.toFile().list()) {
      files.put(name, Files.readAllBytes(file(name)));
    }
    return files;
  }

  /** The exception and its causes, with no path or hash code that differs from run to run. */
  public String describe(Throwable failure) {
    var text = failure.getClass().getSimpleName() + ": " + failure.getMessage();
    text = text.replace(logDirectory.toString(), "LOG_DIR").replaceAll("@\\p{XDigit}+", "");
    return failure.getCause() == null ? text : text + " <- " + describe(failure.getCause());
  }

  @Override
  public void close() throws IOException {
    if (log != null) {
      log.closeQuietly();
      log.removeLogMetrics();
    }
    Utils.delete(logDirectory.toFile());
  }
}
