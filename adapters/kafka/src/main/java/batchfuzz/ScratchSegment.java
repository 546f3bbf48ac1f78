package batchfuzz;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import org.apache.kafka.common.record.internal.FileRecords;

/** One temporary file, overwritten for each case. */
final class ScratchSegment implements Closeable {
  private final File file;
  private final RandomAccessFile writer;

  ScratchSegment() throws IOException {
    file = Files.createTempFile("batchfuzz-segment", ".log").toFile();
    file.deleteOnExit();
    writer = new RandomAccessFile(file, "rw");
  }

  String path() {
    return file.getPath();
  }

  FileRecords open(byte[] contents) throws IOException {
    // Cutting after the write keeps the file's pages, where emptying it first would free them.
    writer.seek(0);
    writer.write(contents);
    writer.setLength(contents.length);
    return FileRecords.open(file, false);
  }

  @Override
  public void close() throws IOException {
    writer.close();
  }
}
