package batchfuzz;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Path;

/** Chooses a job from the command line. Any failure to run is exit status 2. */
public final class Main {
  private static final int COULD_NOT_RUN = 2;
  private static final String USAGE =
      """
      usage: kafka-adapter
             kafka-adapter gzip-reader
             kafka-adapter golden DIR
             kafka-adapter bench-write FILE MAGIC CODEC VALUE_BYTES BATCH_BYTES HEADERS_PER_RECORD TOTAL_BYTES SEED
             kafka-adapter bench-read FILE WARMUP_SECONDS MEASURE_SECONDS
      """;

  private Main() {}

  public static void main(String[] args) {
    try {
      Codecs.requireAll();
      run(args);
    } catch (Throwable failure) {
      System.err.println("kafka-adapter: " + failure);
      for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
        System.err.println("  caused by " + cause);
      }
      System.exit(COULD_NOT_RUN);
    }
  }

  private static void run(String[] args) throws IOException {
    if (args.length == 0) {
      // A library that prints must not break the protocol.
      System.setOut(System.err);
      Adapter.serve(
          new FileInputStream(FileDescriptor.in), new FileOutputStream(FileDescriptor.out));
    } else if (args[0].equals("gzip-reader") && args.length == 1) {
      System.out.println(GzipReader.ignoresShortTail() ? "older" : "newer");
    } else if (args[0].equals("golden") && args.length == 2) {
      GoldenFiles.write(Path.of(args[1]));
    } else if (args[0].equals("bench-write") && args.length == 9) {
      var shape =
          new BenchWriter.Shape(
              Byte.parseByte(args[2]),
              Codecs.named(args[3]),
              Integer.parseInt(args[4]),
              Integer.parseInt(args[5]),
              Integer.parseInt(args[6]));
      new BenchWriter(shape, Long.parseUnsignedLong(args[8]))
          .write(Path.of(args[1]), Long.parseLong(args[7]));
    } else if (args[0].equals("bench-read") && args.length == 4) {
      BenchReader.run(Path.of(args[1]), Double.parseDouble(args[2]), Double.parseDouble(args[3]));
    } else {
      System.err.print(USAGE);
      System.exit(COULD_NOT_RUN);
    }
  }
}
