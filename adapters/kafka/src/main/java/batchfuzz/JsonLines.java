package batchfuzz;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** Answers each line of JSON on standard input with one on standard output. */
public final class JsonLines {
  /** Reads and writes a byte array as base64. */
  public static final ObjectMapper JSON =
      new ObjectMapper(
          JsonFactory.builder()
              .streamReadConstraints(
                  StreamReadConstraints.builder().maxStringLength(Integer.MAX_VALUE).build())
              .build());

  /** Gives anything that Jackson can write. An exception ends the process. */
  public interface Answerer {
    Object answer(JsonNode question) throws Exception;
  }

  private JsonLines() {}

  public static void serve(Answerer answerer) {
    serve(null, answerer);
  }

  /** Writes the greeting first, unless it is null. */
  public static void serve(Object greeting, Answerer answerer) {
    // A library that prints must not break the protocol.
    System.setOut(System.err);
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8), 1 << 16);
    var out = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 16);
    try {
      if (greeting != null) {
        out.write(JSON.writeValueAsBytes(greeting));
        out.write('\n');
        out.flush();
      }
      for (String line; (line = in.readLine()) != null; ) {
        out.write(JSON.writeValueAsBytes(answerer.answer(JSON.readTree(line))));
        out.write('\n');
        if (!in.ready()) {
          out.flush();
        }
      }
      out.flush();
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(2);
    }
    // Kafka's own threads would keep the process alive.
    System.exit(0);
  }
}
