package batchfuzz;

import java.nio.ByteBuffer;
import java.util.List;

/** The records of every batch that decoded whole, the next offset, and the first error. */
record Verdict(List<DecodedRecord> records, Long nextOffset, Failure failure) {
  record DecodedRecord(
      long offset,
      long timestamp,
      ByteBuffer key,
      ByteBuffer value,
      List<DecodedHeader> headers,
      boolean control) {}

  record DecodedHeader(byte[] key, byte[] value) {}

  /** The message may be null, and so is the root cause when there is none. */
  record Failure(String className, String message, String rootCause) {}
}
