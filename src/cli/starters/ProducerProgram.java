// A producer program for batchfuzz, on KafkaProducer. Put your own client in `produce`.
//
// With the jars of kafka-clients and jackson-databind, and those that they need, in lib/:
//
//   javac -cp 'lib/*' ProducerProgram.java
//   batchfuzz conform -- java -Xmx256m -cp '.:lib/*' ProducerProgram

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.ByteArraySerializer;

public final class ProducerProgram {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<Map<String, Object>, KafkaProducer<byte[], byte[]>> PRODUCERS =
      new HashMap<>();

  private ProducerProgram() {}

  private static KafkaProducer<byte[], byte[]> connect(JsonNode request) {
    Map<String, Object> settings = new HashMap<>();
    settings.put("bootstrap.servers", request.get("bootstrap").asText());
    settings.put("compression.type", request.get("codec").asText());
    settings.put("enable.idempotence", request.get("idempotent").asBoolean());
    settings.put("key.serializer", ByteArraySerializer.class);
    settings.put("value.serializer", ByteArraySerializer.class);
    settings.put("max.request.size", 2 << 20);
    // Shorter waits only make the run quicker.
    settings.put("retry.backoff.ms", 1);
    return PRODUCERS.computeIfAbsent(settings, KafkaProducer::new);
  }

  /** Returns once every record is acknowledged. */
  private static void produce(JsonNode request)
      throws IOException, ExecutionException, InterruptedException {
    var producer = connect(request);
    var sent = new ArrayList<Future<?>>();
    for (JsonNode one : request.get("records")) {
      var record =
          new ProducerRecord<>(
              request.get("topic").asText(),
              request.get("partition").asInt(),
              one.get("timestamp").asLong(),
              one.get("key").binaryValue(),
              one.get("value").binaryValue());
      for (JsonNode header : one.get("headers")) {
        var key = new String(header.get(0).binaryValue(), StandardCharsets.UTF_8);
        record.headers().add(key, header.get(1).binaryValue());
      }
      sent.add(producer.send(record));
    }
    producer.flush();
    for (var result : sent) {
      result.get();
    }
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    var greeting = Map.of("protocol", 1, "name", "KafkaProducer 4.4.0", "role", "producer");
    System.out.println(JSON.writeValueAsString(greeting));
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      JsonNode request = JSON.readTree(line);
      var reply = JSON.createObjectNode().put("id", request.get("id").asLong());
      try {
        produce(request);
      } catch (ExecutionException | KafkaException error) {
        reply.putObject("error").put("message", error.getMessage());
      }
      System.out.println(JSON.writeValueAsString(reply));
    }
    System.exit(0);
  }
}
