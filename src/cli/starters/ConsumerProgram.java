// A consumer program for batchfuzz, on KafkaConsumer. Put your own client in `consume`.
//
// With the jars of kafka-clients and jackson-databind, and those that they need, in lib/:
//
//   javac -cp 'lib/*' ConsumerProgram.java
//   batchfuzz conform -- java -Xmx256m -cp '.:lib/*' ConsumerProgram

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

public final class ConsumerProgram {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final byte[] END = "batchfuzz-end".getBytes(StandardCharsets.UTF_8);
  private static final Map<Map<String, Object>, KafkaConsumer<byte[], byte[]>> CONSUMERS =
      new HashMap<>();

  private ConsumerProgram() {}

  private static KafkaConsumer<byte[], byte[]> connect(JsonNode request) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers",
            request.get("bootstrap").asText(),
            "isolation.level",
            request.get("isolation").asText(),
            "auto.offset.reset",
            "none",
            "fetch.max.wait.ms",
            1,
            "key.deserializer",
            ByteArrayDeserializer.class,
            "value.deserializer",
            ByteArrayDeserializer.class);
    return CONSUMERS.computeIfAbsent(settings, KafkaConsumer::new);
  }

  /** The records of each partition, up to the one whose key is batchfuzz-end. */
  private static ArrayNode consume(JsonNode request) {
    Map<TopicPartition, Long> starts = new HashMap<>();
    for (JsonNode one : request.get("partitions")) {
      var partition =
          new TopicPartition(request.get("topic").asText(), one.get("partition").asInt());
      starts.put(partition, one.get("offset").asLong());
    }
    var consumer = connect(request);
    consumer.assign(starts.keySet());
    starts.forEach(consumer::seek);
    ArrayNode records = JSON.createArrayNode();
    while (!starts.isEmpty()) {
      for (var record : consumer.poll(Duration.ofMinutes(1))) {
        if (Arrays.equals(record.key(), END)) {
          starts.remove(new TopicPartition(record.topic(), record.partition()));
          continue;
        }
        ArrayNode headers =
            records
                .addObject()
                .put("partition", record.partition())
                .put("offset", Long.toString(record.offset()))
                .put("timestamp", Long.toString(record.timestamp()))
                .put("key", record.key())
                .put("value", record.value())
                .putArray("headers");
        for (var header : record.headers()) {
          headers.addArray().add(header.key().getBytes(StandardCharsets.UTF_8)).add(header.value());
        }
      }
    }
    return records;
  }

  public static void main(String[] args) throws IOException {
    var greeting = Map.of("protocol", 1, "name", "KafkaConsumer 4.4.0", "role", "consumer");
    System.out.println(JSON.writeValueAsString(greeting));
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      JsonNode request = JSON.readTree(line);
      var reply = JSON.createObjectNode().put("id", request.get("id").asLong());
      try {
        reply.set("records", consume(request));
      } catch (RuntimeException | Error error) {
        // Some damaged batches make `poll` throw an Error, and the JVM lives on.
        reply
            .putObject("error")
            .put("class", error.getClass().getSimpleName())
            .put("message", error.getCause() == null ? error.getMessage() : "" + error.getCause());
        CONSUMERS.values().forEach(KafkaConsumer::close);
        CONSUMERS.clear();
      }
      System.out.write(JSON.writeValueAsBytes(reply));
      System.out.println();
    }
    System.exit(0);
  }
}
