package batchfuzz;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;

/** Takes a broker's address and then words like topic:partitions, and makes those topics. */
public final class MakeTopics {
  private static final int ATTEMPTS = 100;

  private MakeTopics() {}

  public static void main(String[] args) throws ExecutionException, InterruptedException {
    var topics = new ArrayList<NewTopic>();
    var partitions = new HashMap<TopicPartition, OffsetSpec>();
    for (int index = 1; index < args.length; index++) {
      String[] parts = args[index].split(":");
      var topic = new NewTopic(parts[0], Integer.parseInt(parts[1]), (short) 1);
      topics.add(topic);
      for (int number = 0; number < topic.numPartitions(); number++) {
        partitions.put(new TopicPartition(topic.name(), number), OffsetSpec.latest());
      }
    }
    try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
      admin.createTopics(topics).all().get();
      awaitLogs(admin, partitions);
    }
  }

  /** A partition has offsets only once the broker has made its directory. */
  private static void awaitLogs(Admin admin, Map<TopicPartition, OffsetSpec> partitions)
      throws ExecutionException, InterruptedException {
    for (int attempt = 1; ; attempt++) {
      try {
        admin.listOffsets(partitions).all().get();
        return;
      } catch (ExecutionException failure) {
        if (attempt == ATTEMPTS || !(failure.getCause() instanceof RetriableException)) {
          throw failure;
        }
        Thread.sleep(200);
      }
    }
  }
}
