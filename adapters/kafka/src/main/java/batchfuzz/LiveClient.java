package batchfuzz;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's own clients, which work on partition 0 of the topic that each request names. */
public final class LiveClient {
  private static final Duration READ_TIMEOUT = Duration.ofSeconds(60);

  public record Served(long offset, String key, String value) {}

  public record Reading(long start, long end, List<Served> records, String error) {}

  private final String address;
  private final Admin admin;
  private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();

  private LiveClient(String address) {
    this.address = address;
    admin = Admin.create(Map.of("bootstrap.servers", address));
  }

  public static void main(String[] args) {
    JsonLines.serve(new LiveClient(System.getProperty("broker"))::answer);
  }

  private Object answer(JsonNode request) throws ExecutionException, InterruptedException {
    var partition = new TopicPartition(request.get("topic").asText(), 0);
    switch (request.get("do").asText()) {
      case "send":
        return send(partition, request);
      case "read":
        return read(partition);
      case "create":
        Map<String, String> settings =
            JsonLines.JSON.convertValue(request.get("settings"), new TypeReference<>() {});
        var topic = new NewTopic(partition.topic(), 1, (short) 1).configs(settings);
        return admin.createTopics(List.of(topic)).all().get();
      case "delete":
        return admin.deleteTopics(List.of(partition.topic())).all().get();
      case "delete-records":
        var records = RecordsToDelete.beforeOffset(request.get("before").asLong());
        return admin.deleteRecords(Map.of(partition, records)).all().get();
      case "commit":
        commit(partition, producer(request));
        return null;
      case "abort":
        producer(request).abortTransaction();
        return null;
      default:
        throw new IllegalArgumentException("unknown request: " + request);
    }
  }

  /** One for each codec and transactional id. */
  private KafkaProducer<String, String> producer(JsonNode request) {
    String codec = request.get("codec").asText();
    String id = request.path("transactional_id").textValue();
    return producers.computeIfAbsent(codec + " " + id, name -> newProducer(codec, id));
  }

  private KafkaProducer<String, String> newProducer(String codec, String transactionalId) {
    var settings = new HashMap<String, Object>();
    settings.put("bootstrap.servers", address);
    settings.put("compression.type", codec);
    // Only a flush sends a batch.
    settings.put("linger.ms", 10_000);
    settings.put("retry.backoff.ms", 20);
    if (transactionalId != null) {
      settings.put("transactional.id", transactionalId);
      settings.put("transaction.timeout.ms", 900_000);
    }
    var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    if (transactionalId != null) {
      producer.initTransactions();
    }
    return producer;
  }

  /** Gives the offset of each record. */
  private List<Long> send(TopicPartition partition, JsonNode request)
      throws ExecutionException, InterruptedException {
    KafkaProducer<String, String> producer = producer(request);
    if (request.get("begins").asBoolean()) {
      producer.beginTransaction();
    }
    var sent = new ArrayList<Future<RecordMetadata>>();
    for (JsonNode record : request.get("records")) {
      String key = record.get(0).textValue();
      String value = record.get(1).textValue();
      sent.add(producer.send(new ProducerRecord<>(partition.topic(), 0, key, value)));
    }
    producer.flush();
    var offsets = new ArrayList<Long>();
    for (Future<RecordMetadata> one : sent) {
      offsets.add(one.get().offset());
    }
    return offsets;
  }

  /** Also commits a group's offset, so that {@code __consumer_offsets} holds transactions. */
  @SuppressWarnings("removal")
  private static void commit(TopicPartition partition, KafkaProducer<String, String> producer) {
    var offsets = Map.of(partition, new OffsetAndMetadata(0));
    producer.sendOffsetsToTransaction(offsets, new ConsumerGroupMetadata("live"));
    producer.commitTransaction();
  }

  /** Reads as a read_committed consumer from the log start to the log end. */
  private Reading read(TopicPartition partition) throws ExecutionException, InterruptedException {
    long start = offset(partition, OffsetSpec.earliest());
    long end = offset(partition, OffsetSpec.latest());
    var settings = new HashMap<String, Object>();
    settings.put("bootstrap.servers", address);
    settings.put("isolation.level", "read_committed");
    settings.put("auto.offset.reset", "none");
    settings.put("fetch.max.wait.ms", 20);
    var records = new ArrayList<Served>();
    var strings = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, strings, strings)) {
      consumer.assign(List.of(partition));
      consumer.seek(partition, start);
      Instant deadline = Instant.now().plus(READ_TIMEOUT);
      while (consumer.position(partition) < end) {
        if (Instant.now().isAfter(deadline)) {
          return new Reading(start, end, records, "stuck at " + consumer.position(partition));
        }
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          records.add(new Served(record.offset(), record.key(), record.value()));
        }
      }
    } catch (KafkaException failure) {
      return new Reading(start, end, records, failure + " <- " + failure.getCause());
    }
    return new Reading(start, end, records, null);
  }

  private long offset(TopicPartition partition, OffsetSpec which)
      throws ExecutionException, InterruptedException {
    return admin.listOffsets(Map.of(partition, which)).partitionResult(partition).get().offset();
  }
}
