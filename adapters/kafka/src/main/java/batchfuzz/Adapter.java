package batchfuzz;

import batchfuzz.Verdict.DecodedHeader;
import batchfuzz.Verdict.DecodedRecord;
import batchfuzz.Verdict.Failure;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Flushable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.apache.kafka.common.utils.internals.AppInfoParser;

/** Speaks the batchfuzz adapter protocol: a JSON object a line, in each direction. */
final class Adapter {
  private static final int PIPE_BYTES = 64 * 1024;
  private static final String[] ENTRIES = {"fetch", "segment", "legacy", "markers"};

  private record Request(long id, String entry, byte[] data) {}

  private final JsonGenerator out;

  private Adapter(JsonGenerator out) {
    this.out = out;
  }

  static void serve(InputStream requests, OutputStream replies) throws IOException {
    var json = new JsonFactory().setRootValueSeparator(null);
    try (var decoder = new Decoder();
        var out = json.createGenerator(new BufferedOutputStream(replies, PIPE_BYTES))) {
      var adapter = new Adapter(out);
      adapter.greet();
      var input = new BufferedInputStream(new FlushBeforeWaiting(requests, out), PIPE_BYTES);
      try (var in = json.createParser(input)) {
        while (in.nextToken() != null) {
          Request request = readRequest(in);
          adapter.reply(request.id(), decoder.decode(request.entry(), request.data()));
        }
      }
    }
  }

  private static Request readRequest(JsonParser in) throws IOException {
    Long id = null;
    String entry = null;
    byte[] data = null;
    while (in.nextToken() == JsonToken.FIELD_NAME) {
      String field = in.currentName();
      in.nextToken();
      switch (field) {
        case "id" -> id = in.getLongValue();
        case "entry" -> entry = in.getText();
        case "data" -> data = in.getBinaryValue();
        default -> in.skipChildren();
      }
    }
    if (id == null || entry == null || data == null) {
      throw new IOException("a request must be an object with id, entry and data");
    }
    return new Request(id, entry, data);
  }

  private void greet() throws IOException {
    out.writeStartObject();
    out.writeNumberField("protocol", 1);
    out.writeStringField("name", "kafka-clients " + AppInfoParser.getVersion());
    out.writeFieldName("entries");
    out.writeArray(ENTRIES, 0, ENTRIES.length);
    out.writeBooleanField("reports_next_offset", true);
    endLine();
  }

  private void reply(long id, Verdict verdict) throws IOException {
    out.writeStartObject();
    out.writeNumberField("id", id);
    out.writeArrayFieldStart("records");
    for (DecodedRecord record : verdict.records()) {
      writeRecord(record);
    }
    out.writeEndArray();
    Long nextOffset = verdict.nextOffset();
    out.writeStringField("next_offset", nextOffset == null ? null : nextOffset.toString());
    out.writeFieldName("error");
    writeFailure(verdict.failure());
    endLine();
  }

  private void endLine() throws IOException {
    out.writeEndObject();
    out.writeRaw('\n');
  }

  private void writeRecord(DecodedRecord record) throws IOException {
    out.writeStartObject();
    out.writeStringField("offset", Long.toString(record.offset()));
    out.writeStringField("timestamp", Long.toString(record.timestamp()));
    out.writeFieldName("key");
    writeBytes(record.key());
    out.writeFieldName("value");
    writeBytes(record.value());
    out.writeArrayFieldStart("headers");
    for (DecodedHeader header : record.headers()) {
      out.writeStartArray();
      out.writeBinary(header.key());
      writeBytes(header.value() == null ? null : ByteBuffer.wrap(header.value()));
      out.writeEndArray();
    }
    out.writeEndArray();
    if (record.control()) {
      out.writeBooleanField("control", true);
    }
    out.writeEndObject();
  }

  private void writeBytes(ByteBuffer bytes) throws IOException {
    if (bytes == null) {
      out.writeNull();
    } else {
      out.writeBinary(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining());
    }
  }

  private void writeFailure(Failure failure) throws IOException {
    if (failure == null) {
      out.writeNull();
      return;
    }
    out.writeStartObject();
    out.writeStringField("class", failure.className());
    out.writeStringField("message", failure.message());
    if (failure.rootCause() != null) {
      out.writeStringField("cause", failure.rootCause());
    }
    out.writeEndObject();
  }

  /** Sits below the input buffer, so replies go out only when that has run dry. */
  private static final class FlushBeforeWaiting extends InputStream {
    private final InputStream requests;
    private final Flushable replies;

    FlushBeforeWaiting(InputStream requests, Flushable replies) {
      this.requests = requests;
      this.replies = replies;
    }

    @Override
    public int read() throws IOException {
      replies.flush();
      return requests.read();
    }

    @Override
    public int read(byte[] into, int offset, int length) throws IOException {
      replies.flush();
      return requests.read(into, offset, length);
    }
  }
}
