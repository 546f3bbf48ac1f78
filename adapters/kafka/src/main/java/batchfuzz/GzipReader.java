package batchfuzz;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** Tells which of the JDK's two gzip readers this one has. Its version does not say. */
final class GzipReader {
  private static final int SHORT_TAIL = 18;

  private GzipReader() {}

  /** Whether 18 bytes after a member are passed over, though they start a second one. */
  static boolean ignoresShortTail() throws IOException {
    var stream = new ByteArrayOutputStream();
    new GZIPOutputStream(stream).finish();
    stream.write(Arrays.copyOf(stream.toByteArray(), SHORT_TAIL));
    try (var reader = new GZIPInputStream(new ByteArrayInputStream(stream.toByteArray()))) {
      return reader.read() == -1;
    } catch (IOException cutSecondMember) {
      return false;
    }
  }
}
